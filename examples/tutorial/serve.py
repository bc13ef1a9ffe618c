"""Serves every checkpoint of the toy model through the OpenAI API, as vLLM serves a real one: serve.py PORT"""

import sys
from functools import cache

import numpy as np
from aiohttp import web
from toy import CHECKPOINTS, Model, reply

load = cache(Model.load)


async def models(request):
    return web.json_response({"data": [{"id": path.stem} for path in sorted(CHECKPOINTS.glob("*.npz"))]})


async def complete(request):
    asked = await request.json()
    question, rng = asked["messages"][-1]["content"], np.random.default_rng(asked.get("seed"))
    (answer,) = load(asked["model"]).sample(question, 1, rng, asked.get("temperature", 1.0))
    text = reply(answer)
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"completion_tokens": len(text.split())}
    return web.json_response({"model": asked["model"], "choices": [choice], "usage": usage})


app = web.Application()
app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", complete)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None)
