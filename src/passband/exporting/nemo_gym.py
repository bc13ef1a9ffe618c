"""Rows for NeMo Gym, each a request to OpenAI's Responses API, and the settings of NeMo RL, which trains on them."""

from collections.abc import Iterator
from typing import Any

from passband.errors import PassbandError
from passband.exporting.trainers import NO_LIMIT, Run, Trainer
from passband.text.messages import flattened, has_images
from passband.types import Message, Prompt, as_messages, question_of


def _row(prompt: Prompt, judging: dict[str, Any], position: int) -> dict[str, Any]:
    if isinstance(prompt.prompt, str):
        raise PassbandError(
            "NeMo Gym takes only chats, and this set was measured as plain text. Choose another --format."
        )
    request: dict[str, Any] = {
        "input": [item for message in as_messages(prompt.prompt) for item in _items(message)]
    }
    if limit := judging.get("max_tokens"):  # Some releases of NeMo RL do not pass their own limit on to Gym.
        request["max_output_tokens"] = limit
    if prompt.tools:
        defaults = {"type": "function", "parameters": {"type": "object", "properties": {}}, "strict": False}
        request["tools"] = [defaults | tool["function"] for tool in prompt.tools]
    task = {"question": question_of(prompt.prompt), "expected_answer": prompt.gold}
    return {"id": prompt.id, **judging, "responses_create_params": request, **task}


def _items(message: Message) -> Iterator[dict[str, Any]]:
    """In that API, each call and each result is an item of its own."""
    content = message.get("content")
    if message["role"] == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message.get("tool_call_id", ""),
            "output": flattened(content),
        }
    elif has_images([message]):
        yield {"role": message["role"], "content": list(map(_part, message["content"]))}
    elif content or not message.get("tool_calls"):
        yield {"role": message["role"], "content": flattened(content)}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}


def _settings(run: Run) -> list[str]:
    sampling = run.sampling
    options = {"temperature": sampling.temperature, "top_p": sampling.top_p, "max_new_tokens": run.max_tokens}
    return [
        f"# Name {str(run.file)!r} as a jsonl_fpath in the agent's config. Data preparation adds agent_ref.",
        "# The resources server gives the reward, so it may judge an answer otherwise than the build did.",
        "# math_with_judge reads `question` and `expected_answer`. For NeMo RL:",
        *(f"policy.generation.{name}={value}" for name, value in options.items() if value is not None),
        "data.shuffle=false",
        *run.unmatched(
            "A row of NeMo Gym", "top_k", "min_p", "repetition_penalty", "stop", "chat_template_kwargs"
        ),
        *[NO_LIMIT] * (not run.max_tokens),
    ]


NEMO_GYM = Trainer((".jsonl",), _row, _settings, whole_prompts=True)
