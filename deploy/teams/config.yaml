# config.yaml: paths are relative to this file, and edits of `teams` apply without a restart.
baseline: company.yaml
require_key: true
teams:
  support:
    policy: support.yaml
    usd: 500
    per: month
    upstreams: [openai]
  engineering:
    policy: pack:starter
    usd: 100
    per: day
