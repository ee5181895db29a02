# The formats whose prompts do not show all that there is to know. Each has the form of an entry under a policy's
# `text_calls.formats`. The first whose signs are all in a prompt applies. Other formats are learned from the prompt's
# own example, in examples.py.

- name: DSPy
  family: json
  signs: ["`tool_calls` (ToolCalls)", <tool_calls>]
  call: <tool_calls>
  name_key: name
  input: args
  bare: true # An answer must have every field once, so it cannot follow the beginning of another reply.
  answer: "<next_thought>\nI have to stop here.\n</next_thought>\n<tool_calls>\n[{\"name\": \"submit\", \"args\": {arguments}}]\n</tool_calls>"
  final_tools: submit

- name: DSPy
  family: json
  signs: ["`tool_calls` (ToolCalls)", '"tool_calls": "{tool_calls}']
  name_key: name
  input: args
  bare: true
  answer: '{"next_thought": "I have to stop here.", "tool_calls": [{"name": "submit", "args": {arguments}}]}'
  final_tools: submit

- name: DSPy
  family: json
  signs: ["`tool_calls` (ToolCalls)", "[[ ## tool_calls ## ]]"]
  call: "[[ ## tool_calls ## ]]"
  end: "[[ ##"
  name_key: name
  input: args
  bare: true
  answer: "[[ ## next_thought ## ]]\nI have to stop here.\n\n[[ ## tool_calls ## ]]\n[{\"name\": \"submit\", \"args\": {arguments}}]\n\n[[ ## completed ## ]]"
  final_tools: submit

# Earlier releases have a field for the tool's name, and one for its arguments.
- name: DSPy
  family: lines
  signs: ["[[ ## next_tool_name ## ]]", "[[ ## next_tool_args ## ]]"]
  call: "[[ ## next_tool_name ## ]]"
  input: "[[ ## next_tool_args ## ]]"
  end: "[[ ## completed ## ]]"
  bare: true
  answer: "[[ ## next_thought ## ]]\n{answer}\n\n[[ ## next_tool_name ## ]]\nfinish\n\n[[ ## next_tool_args ## ]]\n{}\n\n[[ ## completed ## ]]"
  final_tools: finish

- name: DSPy
  family: json
  signs: ['"next_tool_name":', '"next_tool_args":']
  name_key: next_tool_name
  input: next_tool_args
  bare: true
  answer: '{"next_thought": "{answer}", "next_tool_name": "finish", "next_tool_args": {}}'
  final_tools: finish

- name: smolagents
  family: python
  signs: ['"thought":', '"code":', def final_answer(]
  call: <code>
  input: code
  bare: true
  result: ["Observation:", "Call id:", "Error:"]
  answer: '{"thought": "I have to stop here.", "code": "final_answer({answer})"}'
  final_tools: final_answer

- name: smolagents
  family: json
  signs: ['"name": "final_answer"', '"arguments"', "Observation:"]
  name_key: name
  input: arguments
  result: ["Observation:", "Call id:", "Error:"]
  answer: '{"name": "final_answer", "arguments": {"answer": "{answer}"}}'
  final_tools: final_answer

- name: Cline
  family: tags
  signs: [<attempt_completion>, </result>]
  call: <{name}>
  answer: "<attempt_completion>\n<result>\n{answer}\n</result>\n</attempt_completion>"
  final_tools: [attempt_completion, ask_followup_question, plan_mode_respond]

- name: Aider
  family: edits
  signs: ["<<<<<<< SEARCH", ">>>>>>> REPLACE"]
  result: Output from

- name: Aider
  family: edits
  signs: ["@@ ... @@", "`diff -U0`"]
  call: "```diff"

- name: Aider
  family: edits
  signs: ["*file listing*", path/to/filename]
  call: "```"
