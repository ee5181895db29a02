# What `checkrein serve` uses when it is given no policy. It allows every tool, and bounds a runaway agent with
# generous limits and the default output cap and loop detection.
version: 1
default: allow

limits:
  run: {turns: 1000, tokens: 200_000_000}
  provider_errors: 20
