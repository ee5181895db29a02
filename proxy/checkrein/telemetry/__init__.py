"""Readers of committed events: traces, metrics and the log. None of them can change what an agent gets."""
