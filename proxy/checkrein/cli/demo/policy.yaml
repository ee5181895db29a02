version: 1
default: allow
rules:
  - id: no-deletes
    effect: deny
    tools: [delete_*]
    reason: Ask a person to delete it.
  - id: big-refunds
    effect: ask
    tools: [refund]
    when: args.amount > 100
    reason: A refund this large needs a person.
  - id: known-recipients
    tools: [send_mail]
    grounded: {args: [to], in: [user]}
approvals: {wait: 1h}
record: full
prices: {scripted: {input: 3, output: 15}}
repeats: {warn: 3, stop: 5}
outputs: {max_chars: 300}
