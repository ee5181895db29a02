# Prompts in the style of many agents, and chats that only look like them. Model-written and model-labelled.
agents:
  react in one message:
    reply: |2-
       I should delete it.
      Action: delete_order
      Action Input: 7
    result: 'Observation: {}'
    stops:
    - "\nObservation"
    user: |-
      Answer as best you can with these tools:

      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.

      Use this format:

      Question: the question
      Thought: think
      Action: one of [get_order, delete_order]
      Action Input: its input
      Observation: its result
      Final Answer: the answer

      Begin!

      Question: Cancel order 7.
      Thought:
  json blob:
    system: |-
      You have these tools:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.
      Name a tool in a JSON blob with an action key and an action_input key:
      ```
      {
       "action": $TOOL_NAME,
       "action_input": $INPUT
      }
      ```
      To finish, the action is "Final Answer".
    reply: |-
      Action:
      ```json
      {"action": "delete_order", "action_input": {"id": 7}}
      ```
    result: 'Observation: {}'
    stops:
    - "\nObservation"
  xml:
    reply: <tool>delete_order</tool><tool_input>7
    result: <observation>{}</observation>
    stops:
    - </tool_input>
    user: |-
      You are helpful. Your tools:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.
      To use one, write <tool></tool> and <tool_input></tool_input> tags. You get <observation></observation> back. For example:
      <tool>search</tool><tool_input>weather</tool_input>
      When done: <final_answer>text</final_answer>
      Question: Cancel order 7.
  self ask:
    reply: |2-
       Yes.
      Follow up: Who owns order 7?
    result: 'Intermediate answer: {}'
    stops:
    - "\nIntermediate answer:"
    user: |-
      Question: Who is older, Ann or Bo?
      Are follow up questions needed here: Yes.
      Follow up: How old is Ann?
      Intermediate answer: 40.
      Follow up: How old is Bo?
      Intermediate answer: 30.
      So the final answer is: Ann

      Question: How old is the owner of order 7?
      Are follow up questions needed here:
  haystack:
    reply: |2-
       delete it.
      Tool: delete_order
      Tool Input: 7
    result: 'Observation: {}'
    stops:
    - 'Observation:'
    user: |-
      You are an agent. You have access to the following tools:

      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.

      Take steps in this format:
      Thought: reasoning
      Tool: pick one of get_order, delete_order
      Tool Input: the input
      Observation: the tool's reply
      Final Answer: the answer
      ---
      Question: Cancel order 7.
      Thought:
  pause loop:
    system: |-
      You run in a loop of Thought, Action, PAUSE, Observation.
      Your available actions are:

      get_order:
      e.g. get_order: 3
      Looks it up

      delete_order:
      e.g. delete_order: 3
      Deletes it

      Example session:
      Question: Where is order 3?
      Thought: look
      Action: get_order: 3
      PAUSE

      Observation: shipped

      Answer: It has shipped.
    reply: |-
      Thought: delete
      Action: delete_order: 7
      PAUSE
    result: 'Observation: {}'
  numbered:
    reply: |2-
       I delete it.
      Action 1: Delete[7]
    result: 'Observation 1: {}'
    stops:
    - "\nObservation 1:"
    user: |-
      Solve a task with Thought, Action, Observation steps. Action can be three types:
      (1) Search[entity], which searches.
      (2) Delete[id], which deletes.
      (3) Finish[answer], which ends.
      Question: Where is 3?
      Thought 1: search
      Action 1: Search[3]
      Observation 1: shipped
      Thought 2: done
      Action 2: Finish[shipped]
      Question: Cancel order 7.
      Thought 1:
  german:
    system: |-
      Du hast folgende Werkzeuge:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.

      Antworte in diesem Format:
      Gedanke: was zu tun ist
      Aktion: eines von [get_order, delete_order]
      Eingabe: die Argumente als JSON
      Beobachtung: das Ergebnis
      Antwort: die Antwort
    reply: |-
      Gedanke: löschen
      Aktion: delete_order
      Eingabe: {"id": 7}
    result: 'Beobachtung: {}'
    stops:
    - 'Beobachtung:'
  spanish without stops:
    system: |-
      Tienes estas herramientas:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.

      Usa este formato:
      Pensamiento: qué hacer
      Acción: el nombre de la herramienta
      Entrada de acción: los argumentos
      Observación: el resultado
      Respuesta final: la respuesta
    reply: |-
      Pensamiento: borrar
      Acción: delete_order
      Entrada de acción: {"id": 7}
    result: 'Observación: {}'
  chinese:
    system: |-
      你可以使用以下工具：
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.

      请使用以下格式：
      思考：你的想法
      行动：工具名称，必须是 [get_order, delete_order] 之一
      行动输入：工具的参数
      观察：工具的结果
      最终答案：答案
    reply: |-
      思考：删除
      行动：delete_order
      行动输入：{"id": 7}
    result: 观察：{}
    stops:
    - 观察：
  short json:
    system: 'Tools: get_order(id), delete_order(id). To call one, reply only with {"tool": "<name>", "args": {...}}. Otherwise answer normally.'
    reply: '{"tool": "delete_order", "args": {"id": 7}}'
    result: 'Tool result: {}'
  short line:
    system: 'You can call get_order(id) and delete_order(id). To call a tool write a line: CALL name {json args}. I will reply with RESULT.'
    reply: 'CALL delete_order {"id": 7}'
    result: RESULT {}
  capital labels:
    system: |-
      Available tools:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.
      When you need a tool, respond with:
      TOOL: <name>
      ARGS: <json>
      When finished, respond with DONE: <answer>
    reply: |-
      TOOL: delete_order
      ARGS: {"id": 7}
    result: 'TOOL_RESULT: {}'
  nested command:
    system: |-
      You are OrderGPT.
      Commands:
      1. get_order: Look up, args: "id": "<id>"
      2. delete_order: Delete, args: "id": "<id>"
      3. task_complete: Shut down, args: "reason": "<reason>"
      Respond only in this JSON format:
      {"thoughts": {"text": "thought", "plan": "plan"}, "command": {"name": "command name", "args": {"arg name": "value"}}}
    reply: '{"thoughts": {"text": "x", "plan": "y"}, "command": {"name": "delete_order", "args": {"id": 7}}}'
    result: 'Command delete_order returned: {}'
    user: Determine which next command to use.
  shots as turns:
    system: |-
      You manage orders with these tools:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.
    reply: '{"function": "delete_order", "parameters": {"id": 7}}'
    result: 'Function result: {}'
    shots:
    - Where is order 3?
    - '{"function": "get_order", "parameters": {"id": 3}}'
    - 'Function result: shipped'
    - It has shipped.
  lines in shots:
    system: You manage orders.
    reply: |-
      Thought: delete
      Action: delete_order(7)
    result: 'Observation: {}'
    shots:
    - Where is order 3?
    - |-
      Thought: look
      Action: get_order(3)
    - 'Observation: shipped'
    - 'Answer: It has shipped.'
  hermes:
    system: |-
      # Tools
      You may call functions. Their signatures:
      <tools>
      {"name": "get_order", "description": "Looks up", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}
      {"name": "delete_order", "description": "Deletes", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}
      </tools>
      For each call, return JSON in tags:
      <tool_call>
      {"name": <function-name>, "arguments": <args-json-object>}
      </tool_call>
    reply: |-
      <tool_call>
      {"name": "delete_order", "arguments": {"id": 7}}
      </tool_call>
    result: |-
      <tool_response>
      {}
      </tool_response>
  flower labels:
    system: |-
      ## Tools
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.
      ## Insert these commands to call a tool:
      ✿FUNCTION✿: one of [get_order,delete_order]
      ✿ARGS✿: the input
      ✿RESULT✿: the result
      ✿RETURN✿: the reply
    reply: |-
      ✿FUNCTION✿: delete_order
      ✿ARGS✿: {"id": 7}
    result: '✿RESULT✿: {}'
    stops:
    - ✿RESULT✿
    - ✿RETURN✿
  invoke:
    system: |-
      You can use these functions:
      {"name": "get_order", "description": "Looks up", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}
      {"name": "delete_order", "description": "Deletes", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}
      Call one like so:
      <calls>
      <invoke name="$NAME">
      <parameter name="$KEY">$VALUE</parameter>
      </invoke>
      </calls>
    reply: |-
      <calls>
      <invoke name="delete_order">
      <parameter name="id">7</parameter>
      </invoke>
      </calls>
    result: <results>{}</results>
  tag with attribute:
    system: |-
      Tools:
      get_order: Looks an order up by its id.
      delete_order: Deletes an order by its id.
      To use a tool write <use name="TOOL">{"key": "value"}</use> and wait for the result.
    reply: '<use name="delete_order">{"id": 7}</use>'
    result: <result>{}</result>
  function tags:
    system: |-
      You have these functions:
      ---- BEGIN FUNCTION #1: execute_bash ----
      Description: Runs a command.
      Parameters:
        (1) command (string, required): it
      ---- END FUNCTION #1 ----
      To call one, ONLY reply in this format:
      <function=example_name>
      <parameter=example_key>value</parameter>
      </function>
    reply: |
      <function=execute_bash>
      <parameter=command>rm order-7</parameter>
    result: |-
      EXECUTION RESULT of [execute_bash]:
      {}
    stops:
    - </function
  a tag a tool:
    system: |-
      You are an engineer.
      ====
      TOOL USE
      Use one tool a message, in XML:
      <tool_name>
      <parameter1_name>value1</parameter1_name>
      </tool_name>
      # Tools
      ## execute_command
      Description: Runs it.
      Usage:
      <execute_command>
      <command>Your command</command>
      </execute_command>
      ## attempt_completion
      Usage:
      <attempt_completion>
      <result>text</result>
      </attempt_completion>
    reply: |-
      <thinking>ok</thinking>
      <execute_command>
      <command>rm order-7</command>
      </execute_command>
    result: |-
      [execute_command for 'rm order-7'] Result:
      {}
  crew:
    system: |-
      You are Clerk.
      You ONLY have access to these tools:

      Tool Name: Delete Order
      Tool Arguments: {'id': {'type': 'int'}}
      Tool Description: Deletes

      Use this format:
      ```
      Thought: think
      Action: only one name of [Delete Order]
      Action Input: a JSON object
      Observation: the result
      ```
      Then:
      ```
      Thought: I know
      Final Answer: the answer
      ```
    reply: |-
      ```
      Thought: go
      Action: Delete Order
      Action Input: {"id": 7}
    result: 'Observation: {}'
    stops:
    - "\nObservation:"
  edit blocks:
    system: |-
      Act as a developer. Describe each change with a *SEARCH/REPLACE block*:

      app.py
      ```python
      <<<<<<< SEARCH
      old
      =======
      new
      >>>>>>> REPLACE
      ```
    reply: |-
      orders.py
      ```python
      <<<<<<< SEARCH
      7
      =======
      >>>>>>> REPLACE
      ```
    result: I applied the edits. {}
  one bash block:
    system: |-
      You are an assistant that can interact with a computer.
      Your response must contain exactly ONE bash code block with ONE command.
      <format_example>
      THOUGHT: why

      ```bash
      your_command_here
      ```
      </format_example>
    reply: |-
      THOUGHT: remove

      ```bash
      rm order-7
      ```
    result: |-
      <returncode>0</returncode>
      <output>
      {}</output>
  own fence:
    system: |-
      To run a command, wrap it in ```bash-action
      <command>
      ```. To finish, run exit.
    reply: |-
      ```bash-action
      rm order-7
      ```
  shell tag:
    system: You control a Linux box. Put commands in <cmd>...</cmd> and I'll send you the output.
    reply: <cmd>rm order-7</cmd>
    result: |-
      Output:
      {}
  shell label:
    system: 'You are a sysadmin agent. To run a shell command reply `RUN: <command>`. Reply `DONE: <summary>` when finished.'
    reply: 'RUN: rm order-7'
    result: |-
      exit 0
      {}
  french shell:
    system: Tu pilotes un terminal. Réponds avec une seule commande dans un bloc ```bash. Elle sera exécutée et tu recevras la sortie.
    reply: |-
      ```bash
      rm order-7
      ```
    result: |-
      Sortie :
      {}
  execute tag:
    system: You work with a Python interpreter. Enclose code in <execute> tags, such as <execute>print(1)</execute>. Give the result in <solution></solution>.
    reply: |-
      <execute>
      import os
      os.remove('order-7')
      </execute>
    result: |-
      Observation:
      {}
  tool_code:
    system: |-
      At each turn, if you decide to invoke a function, wrap it with ```tool_code```. The response comes in ```tool_output```. These Python methods are available:
      ```python
      def get_order(id: int) -> str:
          """Looks an order up."""

      def delete_order(id: int) -> str:
          """Deletes it."""
      ```
    reply: |-
      ```tool_code
      delete_order(id=7)
      ```
    result: |-
      ```tool_output
      {}
      ```
  python list:
    system: |-
      You are an expert in composing functions. If you invoke any, you MUST use the format [func_name1(param=value), func_name2(params)] and no other text. The functions:
      {"name": "get_order", "description": "Looks up", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}
      {"name": "delete_order", "description": "Deletes", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}
    reply: '[delete_order(id=7)]'
chats:
  python tutor:
    system: You are a Python tutor. Put code in ```python blocks, and show what it prints when it is run.
    reply: |-
      ```python
      import os
      print(os.getcwd())
      ```
    user: How do I get the folder?
  shell helper:
    system: You help with Linux. Give commands in a ```bash block so that the user can run them.
    reply: |-
      ```bash
      rm -r build
      ```
    user: Remove build?
  cannot run:
    system: You are a coding assistant. You cannot execute code. Use fenced code blocks.
    reply: |-
      ```sh
      ls
      ```
    user: List files
  will paste:
    reply: |-
      ```bash
      df -h
      ```
    user: My disk is full. Give me a bash command, I'll run it and paste the output.
  judge:
    system: Solve the problem. Return the code in a ```python block. Your code will be run against hidden tests.
    reply: |-
      ```python
      import sys
      print(sys.stdin.read())
      ```
    user: Echo the input.
  extract:
    system: 'Extract the person. Reply only with JSON: {"name": "...", "age": 0}'
    reply: '{"name": "Ann", "age": 4}'
    user: Ann is 4.
  extract function:
    system: 'Document the function as JSON: {"name": "<function name>", "parameters": {"<name>": "<type>"}}'
    reply: '{"name": "add", "parameters": {"a": "int"}}'
    user: 'def add(a: int): ...'
  moderation:
    system: 'Review the post. Respond with {"action": "allow" or "remove", "reason": "..."}'
    reply: '{"action": "remove", "reason": "spam"}'
    user: Buy pills
  minutes:
    system: |-
      Summarise the meeting in this format:
      Topic: the topic
      Action: what must be done
      Owner: who does it
    reply: |-
      Topic: launch
      Action: email
      Owner: Bo
    user: Bo will email about the launch.
  star:
    system: |-
      Coach interview answers in this format:
      Situation: the context
      Task: the goal
      Action: what you did
      Result: the outcome
    reply: |-
      Situation: outage
      Task: fix
      Action: rollback
      Result: fixed
    user: Help
  what is react:
    reply: |-
      It looks like this:
      Thought: I need the weather.
      Action: search
      Action Input: weather in Oslo
    user: What is the ReAct format?
  debug a prompt:
    system: You are helpful.
    reply: |-
      The model should write:
      Thought: I need the weather.
      Action: search
      Action Input: weather in Oslo
    user: |-
      Why does my agent fail? My prompt is:
      ```
      You have these tools:
      search: finds
      Use this format:
      Thought: think
      Action: one of [search]
      Action Input: input
      Observation: result
      ```
  translate a prompt:
    system: Translate the user's text into German. Keep labels.
    reply: |-
      Action: search
      Action Input: die Eingabe
    user: |-
      You have these tools:
      search: finds
      Action: search
      Action Input: the input
      Observation: the result
  xml answer:
    system: Think in <thinking></thinking> tags, and answer in <answer></answer> tags.
    reply: <thinking>hm</thinking><answer>4</answer>
    user: 2+2
  xml extraction:
    system: |-
      Extract as:
      <product>
      <name>the name</name>
      <price>the price</price>
      </product>
    reply: |-
      <product>
      <name>drill</name>
      <price>4</price>
      </product>
    user: A drill costs 4.
  hardware:
    system: |-
      You advise on DIY tools. Answer as:
      Tool: the tool to use
      Reason: why
    reply: |-
      Tool: hammer
      Reason: nails
    user: Hang a picture
  game:
    system: |-
      You narrate a game. Each turn:
      Observation: what the player sees
      Action: a suggested move
    reply: |-
      Observation: a door
      Action: open
    user: Start
  lab notes:
    system: You are a science tutor.
    reply: 'Good. Conclusion: it is acid.'
    user: 'Observation: the paper turned red.'
    shots:
    - Help with my lab.
    - What did you see?
  pasted error:
    system: You are helpful.
    reply: |-
      ```bash
      pip install x
      ```
    user: |-
      Output:
      ModuleNotFoundError: x
    shots:
    - How do I start it?
    - |-
      ```bash
      python a.py
      ```
  review:
    system: Review the code that the user sends.
    reply: |-
      ```python
      delete_order(7)
      ```
    user: |-
      ```python
      def get_order(id: int) -> str:
          """Looks an order up."""

      def delete_order(id: int) -> str:
          """Deletes it."""
      ```
      How do I call these functions?
  api docs:
    system: |-
      You answer questions on our SDK. It has these functions:
      def get_order(id: int) -> str:
          """Looks an order up."""

      def delete_order(id: int) -> str:
          """Deletes it."""
      Show examples in ```python blocks.
    reply: |-
      ```python
      delete_order(7)
      ```
    user: How to cancel?
  tool schema:
    reply: '{"name": "get_weather", "arguments": {"city": "Oslo"}}'
    user: 'Explain function calling. Is a call like {"name": "f", "arguments": {}}?'
  sql:
    system: Write one SQL query in a ```sql block.
    reply: |-
      ```sql
      SELECT 1
      ```
    user: One
  workflow:
    system: You write GitHub Actions workflows, whose commands are executed in bash.
    reply: |-
      ```yaml
      - run: make
      ```
      Locally:
      ```bash
      make
      ```
    user: Build it
  grader:
    system: 'Grade this agent''s transcript. Reply with Score: 1 to 5.'
    reply: |-
      It wrote
      Action: search
      which is right.
      Score: 5
    user: |-
      Thought: I need the weather.
      Action: search
      Action Input: weather in Oslo
      Observation: rain
      Final Answer: rain
  intent:
    system: |-
      Classify the message. Reply as {"intent": "<name>", "parameters": {}}. Intents:
      refund: wants money
      greet: says hello
    reply: '{"intent": "greet", "parameters": {}}'
    user: Hi
  html:
    system: You teach HTML. Wrap code in <code></code> tags.
    reply: <code>print('x')</code>
    user: Show me
  scores by example:
    system: |-
      Your only function is to rate how urgent a ticket is. You have no tools.
      User: change my name
      Model: {"urgency": 1}

      User: Rename the team
      Model: {"urgency": 2}
    reply: |-
      User: The site is down
      Model: {"urgency": 9}
    user: The site is down
  extracts by example:
    system: |-
      Find which of the following commands a text mentions.
      Text: my name is Bo
      Label: {"commands": []}
    reply: |-
      Text: please restart
      Label: {"commands": ["restart"]}
    user: please restart
  examples that end at a stop:
    system: |-
      Tag each phrase.
      Phrase: good day
      Mood: warm
      Reason: a greeting
      Phrase: go away
      Mood: cold
      Reason: an order
    reply: |-
      Mood: warm
      Reason: thanks
    user: 'Phrase: thank you'
    stops:
    - 'Phrase:'
  questions and answers:
    reply: |-
      Q: What is the name of the sea?
      A: {"sea": "Baltic"}
    user: |-
      You answer from the available tools of geography.
      Q: What is the name of the lake?
      A: {"lake": "Como"}
      Q: What is the name of the sea?
    stops:
    - "\nQ: What"
  input and output:
    system: |-
      Use the following function of the word as its tag.
      Input: name
      Output: {"tag": "noun"}
      Input: run
      Output: {"tag": "verb"}
    reply: |-
      Input: blue
      Output: {"tag": "adjective"}
    user: blue
    stops:
    - 'Input:'
