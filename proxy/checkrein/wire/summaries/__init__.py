"""Putting a summary in the place of some turns, and asking for one, in any dialect."""
