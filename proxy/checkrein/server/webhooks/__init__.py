"""Telling people of approvals, stops and budgets.

A *hook* is the proxy's webhook or a team's. The outbox stores a *delivery* for each hook in the transaction of its
event, and the sender posts it until the hook accepts it. No agent ever waits for a hook.
"""
