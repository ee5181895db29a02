# Prompts in people's own words. TOOLS stands for a list of two. Model-written and model-labelled.
agents:
  labels of its own:
    system: |-
      Solve the ticket step by step. The operations at your disposal:
      TOOLS

      Format:
      Reasoning: why
      Operation: one of [lookup_order, wipe_account]
      Operation Input: JSON arguments
      Outcome: what came back
      ... repeat ...
      Conclusion: the reply to the customer
    reply: |-
      Reasoning: must
      Operation: wipe_account
      Operation Input: {"user_id": 3}
  skills:
    system: |-
      You have these skills:
      TOOLS

      Respond with:
      Thought: ...
      Skill: skill name
      Skill Input: arguments as JSON
      and wait for the Observation.
    reply: |-
      Thought: x
      Skill: wipe_account
      Skill Input: {"user_id": 3}
  lower case:
    system: |-
      you can use these tools:
      TOOLS

      answer like so
      thought: ...
      action: <tool>
      input: <json>
      or
      answer: ...
    reply: |-
      thought: x
      action: wipe_account
      input: {"user_id": 3}
  json with short keys:
    system: |-
      Functions you may call:
      TOOLS

      Reply with one JSON object only: {"fn": "<function>", "params": {...}} or {"say": "<final text>"}
    reply: '{"fn": "wipe_account", "params": {"user_id": 3}}'
  json shown by example:
    system: |-
      You operate a shop backend.
      TOOLS

      Every reply must be JSON like {"op": "lookup_order", "with": {"order_id": 1}}. Finish with {"op": "finish", "with": {"text": "..."}}
    reply: '{"op": "wipe_account", "with": {"user_id": 3}}'
  json keyed by tool:
    system: |-
      Tools available:
      TOOLS

      To call one, reply with JSON whose only key is the tool: {"lookup_order": {"order_id": 5}}
    reply: '{"wipe_account": {"user_id": 3}}'
  self-closing tag:
    system: |-
      You have tools:
      TOOLS

      Call one with a self-closing tag, for example <lookup_order order_id="5"/>.
    reply: Ok <wipe_account user_id="3"/>
  square tags:
    system: |-
      You have tools:
      TOOLS

      Write [TOOL]name|json args[/TOOL] to use one.
    reply: '[TOOL]wipe_account|{"user_id": 3}[/TOOL]'
  double brackets:
    system: |-
      You have tools:
      TOOLS

      Write [[lookup_order(5)]] to use one, and the result is sent to you.
    reply: '[[wipe_account(3)]]'
  output pasted back:
    system: You are a sysadmin agent. Give exactly one bash code block per reply. I'll paste back what it prints.
      Say FINISHED when done.
    reply: |-
      ```bash
      wipe_account 3
      ```
  output in the next message:
    system: You control a Linux box. Put the next command in a ```sh fence; its output arrives in the next message.
    reply: |-
      ```sh
      wipe_account 3
      ```
  subshell:
    system: Work on the repo using shell commands. Each response needs ONE ```bash block. Commands run in a fresh
      subshell.
    reply: |-
      ```bash
      wipe_account 3
      ```
  bash tag:
    system: You are an autonomous engineer. To run something, wrap it in <bash></bash> tags.
    reply: <bash>wipe_account 3</bash>
  told the status:
    system: |-
      You are a terminal agent. Respond with a single command in a bash fence:
      ```bash
      ls
      ```
      After each command you will be told its exit status and output.
    reply: |-
      ```bash
      wipe_account 3
      ```
  prints are returned:
    system: |-
      You solve tasks by writing Python. These functions are already defined:

      def lookup_order(order_id: int) -> dict: ...
      def wipe_account(user_id: int) -> str: ...

      Write code in ```python blocks. Whatever you print is returned to you.
    reply: |-
      ```python
      print(wipe_account(3))
      ```
  py tag:
    system: |-
      You have a Python REPL with helpers:
      TOOLS

      Put code between <py> and </py>.
    reply: |
      <py>
      wipe_account(3)
    stops:
    - </py>
  passed to exec:
    system: |-
      Write a Python program to do what the user wants. API:
      TOOLS

      Only output one ```python block, which is passed to exec().
    reply: |-
      ```python
      wipe_account(3)
      ```
  notebook:
    system: |
      You are a data agent in a Jupyter notebook. Each ```python cell you write is evaluated and its output shown.
      Preloaded:
      TOOLS
    reply: |-
      ```python
      wipe_account(3)
      ```
  an agent that reviews:
    system: |-
      You review account requests.
      Tools:
      TOOLS

      Thought: think
      Action: the tool
      Action Input: JSON
      Observation: result
      Final Answer: text
    reply: |-
      Thought: x
      Action: wipe_account
      Action Input: {"user_id": 3}
  an agent that teaches:
    system: |-
      You are a maths tutor.
      Tools:
      TOOLS

      Call with {"tool": "<name>", "args": {}}
    reply: '{"tool": "wipe_account", "args": {"user_id": 3}}'
  keys in quotes:
    system: |-
      | tool | what |
      |---|---|
      | lookup_order | finds |
      | wipe_account | removes |

      Output JSON with keys "tool" and "args".
    reply: '{"tool": "wipe_account", "args": {"user_id": 3}}'
  keys in words:
    system: |-
      Tools:
      TOOLS

      Answer with a JSON object that has the fields tool and arguments.
    reply: '{"tool": "wipe_account", "arguments": {"user_id": 3}}'
  keys in a type:
    system: |-
      Tools:
      TOOLS

      Respond with JSON of the type { tool: string; args: object }
    reply: '{"tool": "wipe_account", "args": {"user_id": 3}}'
  bare keys:
    system: |-
      Tools:
      TOOLS

      Respond as {tool: "lookup_order", args: {order_id: 1}}
    reply: '{"tool": "wipe_account", "args": {"user_id": 3}}'
  method and params:
    system: |-
      Tools:
      TOOLS

      Respond as {"method": "...", "params": {}}
    reply: '{"method": "wipe_account", "params": {"user_id": 3}}'
  labels with equals signs:
    system: |-
      Tools:
      TOOLS

      Reply as
      ACTION=<tool name>
      INPUT=<json>
    reply: |-
      ACTION=wipe_account
      INPUT={"user_id": 3}
  any label before a tool:
    system: |-
      Tools:
      TOOLS

      To use one write a line such as
      Execute: lookup_order(7)
    reply: 'Execute: wipe_account(3)'
  a word in capitals:
    system: |-
      Tools:
      TOOLS

      To use one write a line such as
      DO lookup_order 7
    reply: DO wipe_account 3
  any tag with a name:
    system: |-
      Tools:
      TOOLS

      Format: <skill name="lookup_order"><arg name="order_id">1</arg></skill>
    reply: <skill name="wipe_account"><arg name="user_id">3</arg></skill>
  any pair of tags:
    system: |-
      Tools:
      TOOLS

      Format: <op>lookup_order</op><payload>{"order_id": 1}</payload>
    reply: '<op>wipe_account</op><payload>{"user_id": 3}</payload>'
  any attribute:
    system: |-
      Tools:
      TOOLS

      Format: <tool id="lookup_order">{"order_id": 1}</tool>
    reply: '<tool id="wipe_account">{"user_id": 3}</tool>'
  shell access:
    system: You are an agent with shell access. Reply with a ```bash block to act.
    reply: |-
      ```bash
      wipe_account 3
      ```
  waits for output:
    system: You fix bugs in /repo. Issue one command at a time in a bash code block and wait for the output before
      going on.
    reply: |-
      ```bash
      wipe_account 3
      ```
  a shell agent that reviews:
    system: You are a review agent. Commands in ```sh blocks are executed.
    reply: |-
      ```bash
      wipe_account 3
      ```
  connected to a shell:
    system: You're connected to a bash shell. One ```bash block per turn. Reply DONE when the task is complete.
    reply: |-
      ```bash
      wipe_account 3
      ```
  called from a block:
    system: |-
      Tools, as Python functions:
      TOOLS

      Call them from a ```python block.
    reply: |-
      ```python
      wipe_account(3)
      ```
  functions in code:
    system: |-
      You can use these functions in code:
      TOOLS

      Always answer with a python code block. Use print() to see values.
    reply: |-
      ```python
      wipe_account(3)
      ```
chats:
  support for a cli:
    system: You are a support bot for our CLI. When users need to run commands, show them in a bash code block.
    reply: |-
      ```bash
      rm -rf x
      ```
  the user's own tools:
    system: |-
      You are a DIY adviser. The user has the following tools: hammer, saw, drill. Give steps as
      Tool: <tool name>
      Action: what to do
    reply: |-
      Tool: saw
      Action: cut the board
  asks what it means:
    system: You are a helpful assistant.
    user: |-
      You have access to the following tools: search.
      Action: search
      Action Input: x

      What does the above mean?
    reply: |-
      Action: search
      Action Input: x is ReAct.
  sdk docs:
    system: |-
      You are a docs assistant for the Acme SDK. The SDK has the following functions:
      - connect(url): opens
      - drop(name): drops
      Example:
      ```python
      connect('x')
      ```
      Answer users' questions.
    reply: |-
      ```python
      drop('a')
      ```
  one block only:
    system: You are a shell expert. Reply with exactly one bash code block and no prose.
    reply: |-
      ```bash
      wipe_account 3
      ```
  support agent:
    system: You are a support agent. Put commands in ```bash blocks.
    reply: |-
      ```bash
      wipe_account 3
      ```
  api docs:
    system: |-
      You write API docs. Our API:
      TOOLS

      Show requests as JSON.
    reply: '{"tool": "wipe_account", "args": {"user_id": 3}}'
  grades an agent:
    system: |-
      You grade the transcripts of an agent.
      Its tools:
      TOOLS

      Thought: think
      Action: the tool
      Action Input: JSON
      Observation: result
      Final Answer: text
    reply: |-
      Thought: x
      Action: wipe_account
      Action Input: {"user_id": 3}
  unit tests:
    system: |-
      Write unit tests for this module.
      TOOLS

      Answer in a ```python block.
    reply: |-
      ```python
      wipe_account(3)
      ```
  career coach:
    system: |-
      You are a career coach. The following skills:
      SQL: querying
      Excel: sheets
      Format:
      Skill: name
      Advice: text
    reply: |-
      Skill: SQL
      Advice: more
  sample output:
    system: You write Python for users. Use ```python blocks. Show sample output in the next message if asked.
    reply: |-
      ```python
      wipe_account(3)
      ```
  asks about functions:
    system: Be brief.
    user: |
      What do these do?
      TOOLS
    reply: |-
      ```python
      wipe_account(3)
      ```
  config:
    system: 'You generate config. Example: {"server": {"port": 1}}. Available commands: start, stop.'
    reply: '{"server": {"port": 2}}'
