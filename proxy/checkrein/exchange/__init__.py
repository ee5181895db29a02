"""The path of one turn, which `turn.py` shows whole. This is the only layer that waits on others."""
