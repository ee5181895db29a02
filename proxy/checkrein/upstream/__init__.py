"""The providers: where they are, how to reach them, and what they charge."""
