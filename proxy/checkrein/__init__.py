"""checkrein: a proxy between an agent loop and its model provider.

The public surface is the command line, the HTTP routes, the policy file, events and metrics.
Every module in this package is private.
"""
