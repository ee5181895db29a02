"""Turns over a WebSocket. A *lane* is a sequence of turns, and one socket can carry several at once."""
