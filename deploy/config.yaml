# checkrein serve --config deploy/config.yaml
# Each key but `routes` and `teams` is a flag of `checkrein serve`. Paths are relative to this file.
policy: pack:starter
host: 127.0.0.1
port: 4100
admin_port: 4101
# store: /var/lib/checkrein/checkrein.db
retention: 90d

# With the policies from deploy/teams beside this file:
# baseline: company.yaml
# teams:
#   support: {policy: support.yaml, usd: 500, per: month, upstreams: [openai]}
#   engineering: {policy: pack:starter, usd: 100, per: day}

upstream:
  # Agents reach this one at http://127.0.0.1:4100/to/ollama/v1
  ollama: http://127.0.0.1:11434
  # local: litellm:ollama_chat/qwen3

# provider_key:
#   anthropic: env:ANTHROPIC_API_KEY

# routes:
#   claude-haiku-*: local

# Routes that checkrein does not know and that carry no tool calls, to relay unread.
# relay:
#   - POST /v1/classify
#   - /v1/voices/*
