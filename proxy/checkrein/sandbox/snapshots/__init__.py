"""Saving a workspace, and putting it back.

Each workspace has a *shadow repository*: a bare git repository of ours, outside it. We walk and read the workspace
ourselves, and git only stores, compares and compacts what we hand it. A snapshot's *manifest* lists what was saved and
what was *left out*. Nothing is known about a path that was left out, so it is never taken to be absent.

Paths inside a workspace are relative bytes, since a file's name need not be text.
"""

from checkrein.sandbox.snapshots.service import GitSnapshots

__all__ = ["GitSnapshots"]
