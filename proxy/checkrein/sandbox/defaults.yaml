# What a sandbox opens and protects with no set-up. A relative path is in the workspace, and one may have a `*`.

# Where a variable points if it is not set.
variables:
  XDG_CACHE_HOME: ~/.cache
  XDG_CONFIG_HOME: ~/.config
  XDG_DATA_HOME: ~/.local/share
  XDG_STATE_HOME: ~/.local/state
  CARGO_HOME: ~/.cargo
  GOPATH: ~/go
  GRADLE_USER_HOME: ~/.gradle
  CLAUDE_CONFIG_DIR: ~/.claude
  CODEX_HOME: ~/.codex
  GEMINI_CLI_HOME: "~"

# The sandbox gets an empty folder of its own in place of each. The host's hold the sockets of its services.
private: [/tmp, /var/tmp, /run, /dev, /proc]

# They stay readable under a rule that denies reading everything, since no program starts without them.
system: [/usr, /bin, /sbin, /lib, /lib32, /lib64, /etc, /sys, /nix]

# Writable. One that is missing is made only if its program is installed.
caches:
  python3: [$XDG_CACHE_HOME/pip]
  uv: [$XDG_CACHE_HOME/uv]
  poetry: [$XDG_CACHE_HOME/pypoetry/cache, $XDG_CACHE_HOME/pypoetry/artifacts]
  npm: [~/.npm, $XDG_CACHE_HOME/node-gyp]
  yarn: [$XDG_CACHE_HOME/yarn, ~/.yarn/berry]
  pnpm: [$XDG_CACHE_HOME/pnpm, $XDG_DATA_HOME/pnpm/store]
  bun: [~/.bun/install/cache]
  deno: [$XDG_CACHE_HOME/deno]
  cargo: [$CARGO_HOME/registry, $CARGO_HOME/git]
  go: [$XDG_CACHE_HOME/go-build, $GOPATH/pkg]
  mvn: [~/.m2/repository]
  gradle: [$GRADLE_USER_HOME/caches, $GRADLE_USER_HOME/daemon, $GRADLE_USER_HOME/native, $GRADLE_USER_HOME/wrapper]
  composer: [$XDG_CACHE_HOME/composer]
  dotnet: [~/.nuget/packages]
  ccache: [$XDG_CACHE_HOME/ccache]

# Where they are writable, the sandbox gets an empty folder instead, since programs outside it run what is kept there.
throwaway: [~/.npm/_npx, $CLAUDE_CONFIG_DIR/shell-snapshots, $CLAUDE_CONFIG_DIR/session-env, $CODEX_HOME/shell_snapshots]

# The launched agent may write its state, and read its login whatever the rules say. `trust` is the protected file
# in which it saves that a folder is trusted, and without that it does not go on in a terminal.
agents:
  - programs: [claude, claude-code]
    state: [$CLAUDE_CONFIG_DIR]
    login: [$CLAUDE_CONFIG_DIR/.credentials.json]
  - programs: [codex]
    state: [$CODEX_HOME]
    login: [$CODEX_HOME/auth.json]
    trust: [$CODEX_HOME/config.toml]
  - programs: [gemini, gemini-cli]
    state: [$GEMINI_CLI_HOME/.gemini]
    login: [$GEMINI_CLI_HOME/.gemini/oauth_creds.json]
    trust: [$GEMINI_CLI_HOME/.gemini/trustedFolders.json]
  - programs: [opencode, opencode-ai]
    state: [$XDG_DATA_HOME/opencode, $XDG_STATE_HOME/opencode, $XDG_CACHE_HOME/opencode]
    login: [$XDG_DATA_HOME/opencode/auth.json]
    # It gives up if it cannot make these, so they get placeholders, in those of the folders that are there.
    expects:
      $XDG_CONFIG_HOME/opencode/:
      $XDG_CONFIG_HOME/opencode/.gitignore: .gitignore
      ~/.opencode/.gitignore: .gitignore
      .opencode/.gitignore: .gitignore

# Read-only, because a later start outside the sandbox runs what they say. Only what exists can be mounted over, so a
# placeholder stands in for one that is missing: an empty folder if the path ends in /, or else a file with this text.
# One with no text gets no placeholder.
protected:
  # Claude Code
  .claude/:
  .mcp.json: '{"mcpServers": {}}'
  ~/.claude.json: "{}"
  $CLAUDE_CONFIG_DIR/.claude.json:
  $CLAUDE_CONFIG_DIR/settings.json: "{}"
  $CLAUDE_CONFIG_DIR/settings.local.json: "{}"
  $CLAUDE_CONFIG_DIR/agents/:
  $CLAUDE_CONFIG_DIR/commands/:
  $CLAUDE_CONFIG_DIR/hooks/:
  $CLAUDE_CONFIG_DIR/plugins/:
  $CLAUDE_CONFIG_DIR/skills/:
  $CLAUDE_CONFIG_DIR/local:
  $CLAUDE_CONFIG_DIR/scripts:
  $CLAUDE_CONFIG_DIR/*.sh:
  $CLAUDE_CONFIG_DIR/*.py:
  $CLAUDE_CONFIG_DIR/*.js:
  # Codex
  .codex/:
  $CODEX_HOME/config.toml: ""
  $CODEX_HOME/*.config.toml:
  $CODEX_HOME/.env: ""
  $CODEX_HOME/hooks.json: '{"hooks": {}}'
  $CODEX_HOME/hooks/:
  $CODEX_HOME/rules/:
  $CODEX_HOME/plugins/:
  $CODEX_HOME/packages:
  # Gemini CLI
  .gemini/:
  $GEMINI_CLI_HOME/.gemini/settings.json: "{}"
  $GEMINI_CLI_HOME/.gemini/trustedFolders.json: "{}"
  $GEMINI_CLI_HOME/.gemini/.env: ""
  $GEMINI_CLI_HOME/.gemini/commands/:
  $GEMINI_CLI_HOME/.gemini/extensions/:
  $GEMINI_CLI_HOME/.gemini/hooks/:
  $GEMINI_CLI_HOME/.gemini/policies/:
  # OpenCode
  .opencode/:
  opencode.json: &opencode '{"$schema": "https://opencode.ai/config.json"}'
  opencode.jsonc: *opencode
  ~/.opencode/:
  $XDG_CONFIG_HOME/opencode/:
  # The rest matter only where a home folder is writable. bash reads the first of these three that exists.
  ~/.bash_profile: . ~/.bash_login
  ~/.bash_login: . ~/.profile
  ~/.profile: ""
  ~/.bashrc: ""
  ~/.bash_aliases: ""
  ~/.bash_logout: ""
  ~/.bashrc.d:
  ~/.zshenv: ""
  ~/.zprofile: ""
  ~/.zshrc: ""
  ~/.zlogin: ""
  ~/.zlogout: ""
  ~/.oh-my-zsh:
  ~/.xprofile: ""
  ~/.gitconfig: ""
  ~/.ssh/:
  ~/bin/:
  ~/.local/bin/:
  $XDG_CONFIG_HOME/autostart/:
  $XDG_CONFIG_HOME/environment.d/:
  $XDG_CONFIG_HOME/fish/:
  $XDG_CONFIG_HOME/git/:
  $XDG_CONFIG_HOME/systemd/:
  $XDG_DATA_HOME/systemd/:
