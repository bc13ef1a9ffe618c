import string

import pytest
import tokenizers
import torch
import transformers
from trl.chat_template_utils import qwen2_5_chat_template

from passband.errors import NeedsImage, NeedsTools
from passband.policies.local.decoding import Decoder
from passband.text.tool_calls import ends_in_call, reply_in
from passband.types import Chat
from tests.policies.driving import in_event_loop, opened, ready
from tests.policies.test_tools_and_images import ASKED, PICTURED, TOOLS

CALL = '<tool_call>\n{"name": "lookup", "arguments": {"item": "apple"}}\n</tool_call>'


def checkpoint(folder, template=qwen2_5_chat_template):
    letters = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(string.printable)}, []))
    letters.decoder = tokenizers.decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters, eos_token="<|im_end|>", chat_template=template
    )
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **shape)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return tokenizer


@in_event_loop
async def test_the_template_shows_the_tools_and_the_call_is_parsed(tmp_path, monkeypatch):
    tokenizer, shown = checkpoint(tmp_path), []
    script = iter(tokenizer.encode(f"{CALL}<|im_end|><tool_call>{{</tool_call><|im_end|>"))
    sample = Decoder.sample
    monkeypatch.setattr(Decoder, "_draw", lambda *_: torch.tensor([next(script)]))
    monkeypatch.setattr(
        Decoder, "sample", lambda self, rows, stop: shown.extend(rows) or sample(self, rows, stop)
    )
    async with ready(model=str(tmp_path), max_tokens=200) as engine:
        (first,) = await engine.generate(Chat(ASKED, TOOLS), range(1))
        turns = [*ASKED, reply_in(first), {"role": "tool", "content": "10"}]
        (malformed,) = await engine.generate(Chat(turns, TOOLS), range(1))
    (call,) = reply_in(first)["tool_calls"]
    assert call["function"] == {"name": "lookup", "arguments": '{"item": "apple"}'} and ends_in_call(first)
    assert reply_in(malformed) == {"role": "assistant", "content": "<tool_call>{</tool_call>"}
    second = tokenizer.decode(shown[1].prompt)
    assert '"name": "lookup", "parameters"' in second and CALL in second and "<tool_response>\n10" in second


@pytest.mark.parametrize(
    ("template", "prompt", "lack", "cause"),
    [
        ("{{ messages[0].content }}", Chat(ASKED, TOOLS), NeedsTools, "does not show tools"),
        ("{{ tools }}{{ messages[0].content }}", Chat(ASKED, TOOLS), NeedsTools, "cannot parse"),
        (qwen2_5_chat_template, PICTURED, NeedsImage, "--endpoint"),
    ],
    ids=["no tools", "no parser", "image"],
)
@in_event_loop
async def test_what_it_cannot_take_shows_before_the_weights_load(tmp_path, template, prompt, lack, cause):
    checkpoint(tmp_path, template)
    async with opened(model=str(tmp_path), max_tokens=8) as engine:
        with pytest.raises(lack, match=cause):
            engine.require_support(prompt)
