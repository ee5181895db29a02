"""Replies and conversations that a provider keeps.

Judging and showing are separate steps here. A background reply is judged by the first fetch that finds it finished.
What any route then shows follows from the store alone: a call passes only if it is on record as released.
"""
