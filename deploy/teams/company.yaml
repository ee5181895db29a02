# company.yaml: the baseline, which no team or key can loosen.
version: 1
default: allow
rules:
  - id: keep-customers
    effect: deny
    tools: [delete_customer, drop_*]
    reason: Agents never remove customers' data.
