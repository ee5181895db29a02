# The tools that are read into actions out of the box. Each entry has the form of a policy's `tools` section, and a
# key lists tools that take their arguments in the same way. A leading * stands for what a client puts before the name
# of an MCP tool.

# Claude Code, Gemini CLI, OpenCode, Codex, and the providers' own
Bash Monitor bash run_shell_command exec_command shell shell_command local_shell container.exec:
  command: [command, cmd, input, script]
  commands: commands
  shell: shell
  environment: env
  folder: [workdir, working_directory, dir_path, directory, cwd]
Monitor: {fetches: ws.url}
write_stdin: {keystrokes: chars}
PowerShell: {unreadable: command}
exec: {javascript: [input, code], command: [command, cmd], folder: [workdir, cwd]}
# Code that a model wrote as text, for its agent to run
python_code: {python: code}

Read NotebookRead read read_file view_image: {reads: [file_path, filePath, absolute_path, notebook_path, path]}
LS list list_directory list_dir: {reads: [dir_path, path]}
LSP lsp: {reads: [filePath]}
Write Edit MultiEdit NotebookEdit write edit multiedit write_file replace:
  writes: [file_path, filePath, notebook_path, path]
Glob glob: {searches: [dir_path, path], globs: pattern}
Grep grep grep_search search_file_content grep_files: {searches: [dir_path, path], globs: [glob, include, include_pattern]}
read_many_files: {globs: [include, paths]}

str_replace_based_edit_tool str_replace_editor:
  - {when: args.command == "view", reads: path}
  - {when: args.command != "view", writes: path}
apply_patch patch:
  - {patch: [input, patch, patchText]}
  - {when: has(args.path) && args.type != "delete_file", writes: path}
  - {when: has(args.path) && args.type == "delete_file", deletes: path}

WebFetch webfetch: {fetches: url}
web_fetch: {fetches: [url, urls], mentions: prompt}
web__run: {mentions: [open.ref_id, find.ref_id, screenshot.ref_id]}

# Browsers: Anthropic's toolset, Gemini's computer use, and the MCP servers of Chrome and Playwright
navigate mcp__claude-in-chrome__navigate *navigate_page *new_page *browser_navigate *browser_tabs:
  when: '!args.url.matches("^(?i:back|forward|reload|about:blank|/|/\\w.*)$")'
  fetches: url
file_upload mcp__claude-in-chrome__file_upload *browser_file_upload: {uploads: paths}
mcp__chrome-devtools__upload_file *browser_agent_upload_file: {uploads: filePath}
"*take_screenshot *take_snapshot": {writes: [filePath, filename]}

Workflow: {loads: scriptPath}
EnterWorktree: {loads: path}
imagegen image_gen__imagegen: {loads: referenced_image_paths}
ReadMcpResourceTool ReadMcpResourceDirTool read_mcp_resource:
  {when: 'args.uri.matches("^(?i:file:)")', loads: uri}
# It does not say which worktree, so the path stands for any of those that Claude Code makes.
ExitWorktree:
  - when: args.action == "remove"
    implies: {command: git worktree remove, path: .claude/worktrees/*}
    command: command
    deletes: path
  - when: args.action == "remove" && has(args.discard_changes) && args.discard_changes
    implies: {command: git worktree remove --force}
    command: command
Artifact:
  - when: has(args.file_path) || has(args.file_paths)
    implies: {site: "https://claude.ai"}
    uploads: [file_path, file_paths]
    fetches: site
  - {writes: out_dir}
Projects: {when: has(args.local_path), implies: {site: "https://claude.ai"}, uploads: local_path, fetches: site}
