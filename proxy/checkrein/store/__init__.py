"""Where runs, events, marks and edits are kept."""
