"""Confining an agent that `exec` starts, its ways out, and snapshots of its workspace."""
