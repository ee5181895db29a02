version: 1
default: allow
rules:
  - id: no-deletes
    effect: deny
    tools: [delete_*]
    reason: Ask a person to delete it.
limits:
  run: {turns: 6}
repeats: {warn: 3, stop: 5}
outputs: {max_chars: 300}
