"""Keeping a session's facts, and what was said in it, for the rules that ask about them."""
