"""What a call would do: run a command, read or write a path, fetch from a host."""
