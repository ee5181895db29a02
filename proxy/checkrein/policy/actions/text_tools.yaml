# Tools that are known only when their calls are written as text, in the form of known_tools.yaml.

# Cline and Roo, OpenHands, LangChain, and Qwen-Agent
execute_command terminal execute_bash: {command: [command, commands, input], folder: cwd}
Python_REPL python_repl python_repl_ast python_interpreter code_interpreter execute_ipython_cell:
  python: [code, query, input]

read_file: {reads: [input, args.file.path]}
list_files list_code_definition_names search_files: {reads: path}
write_to_file replace_in_file apply_diff insert_content search_and_replace: {writes: [path, args.file.path]}
file_editor:
  - {when: args.command == "view", reads: path}
  - {when: args.command != "view", writes: path}
browser_action: {fetches: url}
