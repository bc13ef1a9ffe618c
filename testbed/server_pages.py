"""What the stand-in server reveals without generating, as each real one words it."""

import hashlib

VERSIONS = {"vllm": "0.36.0", "llama": "b9222-abcdef0", "sglang": "1.0.1", "ollama": "0.12.0"}
OWNERS = {"vllm": "vllm", "llama": "llamacpp", "sglang": "sglang", "ollama": "library"}
TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
SPECIAL_IDS = {"bos": 1, "end_of_turn": 2}
"""In `/tokenize`, every other token is one character, with its code point as its id."""


def tokenizer_page(server, body):
    """The answer of `/tokenize` or `/detokenize`."""
    special = {id: getattr(server, name) for name, id in SPECIAL_IDS.items()}
    if "tokens" in body:
        key = {"vllm": "prompt", "sglang": "text", "llama": "content"}[server.flavour]
        return {key: "".join(special.get(token, chr(token)) for token in body["tokens"])}
    if "messages" in body:
        end = [SPECIAL_IDS["end_of_turn"]] * bool(server.end_of_turn)
        return {"tokens": [t for m in body["messages"] for t in (*map(ord, m["content"]), *end, 10)]}
    llama = server.flavour == "llama"
    added = server.bos and (body.get("add_special") if llama else body.get("add_special_tokens", True))
    text = body["content" if llama else "prompt"]
    return {"tokens": [SPECIAL_IDS["bos"]] * bool(added) + list(map(ord, text))}


def pages(server):
    """By path."""
    root, version = server.root or server.model, VERSIONS.get(server.flavour)
    card = {"id": server.model, "object": "model", "owned_by": OWNERS.get(server.flavour, "")}
    if server.flavour in ("vllm", "sglang"):
        card |= {"root": root if server.flavour == "vllm" else server.model, "max_model_len": server.context}
    properties = {
        "default_generation_settings": {"n_ctx": server.context},
        "total_slots": server.slots,
        "model_path": root,
        "chat_template": TEMPLATE,
        "build_info": version,
    }
    loaded = {"name": server.model, "context_length": server.context}
    digest = hashlib.sha256(root.encode()).hexdigest()
    own = {
        "vllm": {"/version": {"version": version}},
        "llama": {"/props": properties},
        "sglang": {"/model_info": {"model_path": root}, "/server_info": {"version": version}},
        "ollama": {
            "/api/version": {"version": version},
            "/api/tags": {"models": [{"name": server.model, "digest": digest}]},
            "/api/ps": {"models": [loaded]},
        },
    }
    adapters = [card | {"id": a, "root": f"/adapters/{a}", "parent": server.model} for a in server.adapters]
    return {"/v1/models": {"object": "list", "data": [card, *adapters]}} | own.get(server.flavour, {})
