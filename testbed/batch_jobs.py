"""Running batch files as a batch job would."""

import json
import uuid

from passband.types import Rollout, as_text
from testbed.server import count_tokens


def requests_in(out):
    return [json.loads(line) for file in sorted(out.glob("requests/*.jsonl")) for line in file.open("rb")]


def _line(request, status, body):
    response = {"status_code": status, "request_id": uuid.uuid4().hex, "body": body}
    return {"id": f"batch_req_{uuid.uuid4().hex}", "custom_id": request["custom_id"], "response": response}


def answered(request, respond):
    """A line of results. As in vLLM, choice i is drawn with the request's seed + i."""
    body, choices, tokens = request["body"], [], 0
    for index in range(body.get("n", 1)):
        made = respond(as_text(body.get("messages") or body["prompt"]), body["seed"] + index)
        rollout = made if isinstance(made, Rollout) else Rollout(made, count_tokens(made))
        tokens += rollout.tokens
        message = {"role": "assistant", "content": rollout.text}
        choice = {"message": message} if "messages" in body else {"text": rollout.text}
        choices.append(choice | {"index": index, "finish_reason": "length" if rollout.truncated else "stop"})
    answer = {"model": body["model"], "choices": choices, "usage": {"completion_tokens": tokens}}
    return _line(request, 200, answer) | {"error": None}


def failed(request, status=500, message="The server had an error."):
    """As OpenAI reports it."""
    return _line(request, status, {"error": {"message": message}}) | {"error": None}


def refused_by_vllm(request, message):
    error = {"error": {"message": message, "type": "BadRequestError", "code": 400}}
    return _line(request, 400, None) | {"error": error}


def expired(request):
    error = {"code": "batch_expired", "message": "This request could not be executed in time."}
    return {"id": uuid.uuid4().hex, "custom_id": request["custom_id"], "response": None, "error": error}
