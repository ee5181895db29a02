# support.yaml: the support team's own policy.
version: 1
default: deny
rules:
  - {id: look-ups, effect: allow, tools: [get_*, search_*]}
  - {id: refunds, effect: ask, tools: [refund], reason: Money leaves.}
limits:
  user: {turns: 100, per: day}
