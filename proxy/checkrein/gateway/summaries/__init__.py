"""Replacing the oldest turns of a long history with a summary.

`planning` runs in the transaction that starts a turn, and claims the summary if one is due. `making` runs after it with
no lock held. It comes last of all edits, so its writer reads the history just as the model would have.
"""
