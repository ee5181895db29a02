"""Sessions whose agent `exec` started on this machine: their snapshots, their sandbox, and what the person is told."""
