"""What a person is told of an approval: its arguments, what led to it, and how far it has come."""
