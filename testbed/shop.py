"""A two-turn task with a tool, in each form that an environment can take, and a policy for it.

Every task has the same text. The policy calls `stock`, reads the shelf's count and pass rate, and answers.
"""

import re

from testbed.server import calling, uniform

PROMPT = "Count what is on the shelf."
TOOLS = [
    {"type": "function", "function": {"name": "stock", "parameters": {"type": "object", "properties": {}}}}
]


def tasks(rates):
    return [{"prompt": PROMPT, "shelf": shelf, "rate": rate} for shelf, rate in enumerate(rates)]


def respond(prompt, seed):
    """For a `StandIn`."""
    if shown := re.search(r"shelf holds (\d+) at ([\d.e-]+)", prompt):
        count = int(shown[1]) + (uniform(shown[1], seed) >= float(shown[2]))
        return f"Attempt {seed}. It holds \\boxed{{{count}}}."
    return calling("stock", f"Attempt {seed}. I will look.") if PROMPT in prompt else f"Thought {seed}."


class Shop:
    version = "1"

    async def run(self, task, chat):
        messages = [{"role": "user", "content": task.text}]
        messages.append(reply := await chat(messages, tools=TOOLS))
        for call in reply.get("tool_calls", ()):
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": await self.stock(task, chat)}
            )
        reply = await chat(messages, tools=TOOLS)
        return float(f"{{{task.columns['shelf']}}}" in reply["content"])

    async def stock(self, task, chat):
        return "The shelf holds {shelf} at {rate}".format_map(task.columns)


class Shelf:
    """For TRL's `environment_factory`."""

    def reset(self, shelf, rate, **row):
        self.shelf, self.rate = shelf, rate

    def stock(self) -> str:
        """Look at the shelf."""
        return f"The shelf holds {self.shelf} at {self.rate}"


def counted_right(completions, environments, **columns):
    pairs = zip(completions, environments, strict=True)
    return [float(f"{{{shelf.shelf}}}" in completion[-1]["content"]) for completion, shelf in pairs]
