"""LangChain's `create_agent`."""

import openai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from .agent import MAX_TURNS, Agent


class LangChainAgent(Agent):
    dialect = "chat"
    model = "gpt-5.4"

    def __init__(self, base_url, key, streams):
        super().__init__(streams)
        self.client = openai.DefaultHttpxClient(trust_env=False)
        self._model = ChatOpenAI(
            model=self.model,
            base_url=base_url and f"{base_url}/v1",
            api_key=key,
            streaming=streams,
            http_client=self.client,
        )
        self._memory = InMemorySaver()

    def run(self, prompt):
        agent = create_agent(self._model, self.functions(), checkpointer=self._memory)
        config = {"configurable": {"thread_id": "conversation"}, "recursion_limit": 2 * MAX_TURNS}
        return agent.invoke({"messages": [{"role": "user", "content": prompt}]}, config)["messages"][-1].text
