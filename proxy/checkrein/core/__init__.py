"""What every layer shares: types, events, errors, and JSON and YAML plumbing."""
