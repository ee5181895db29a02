version: 1
default: deny

rules:
  - id: lookups
    effect: allow
    tools: [get_*]
  # Evaluated for every call in the benchmark, and false for each.
  - id: no-internal-orders
    effect: deny
    tools: [get_order]
    when: args.id > 1000000
