"""Recorded edits of what the user typed: masks, and a note in place of a refused message."""
