"""The admin API. Each resource has a file of routes, and the `models` files describe what they return."""
