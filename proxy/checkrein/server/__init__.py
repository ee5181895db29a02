"""The two listeners, one for agents and one for operators, and the process that holds them."""
