"""What rules can know of a session beyond its calls: the facts that it keeps, and where values were seen."""
