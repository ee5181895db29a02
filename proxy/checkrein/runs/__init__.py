"""Runs: finding the one that a request belongs to, its states, and the limits and edits that apply to it.

A *turn* is one request and its reply. A *thread* is one growing history. A *run* is one task, from a user's message to
the final answer on its main thread. A *session* is a conversation, made of runs. A *mark* is something in a reply that
we delivered, by which we know the reply again when a request quotes it.
"""
