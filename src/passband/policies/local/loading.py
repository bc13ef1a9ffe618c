"""Getting a checkpoint onto the best device that this machine has."""

import json
import os
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from jinja2 import TemplateError

from passband.errors import PassbandError
from passband.policies.weights import checkpoint_files

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
CPU_ROWS, ACCELERATOR_ROWS = 64, 256
"""The most completions that are decoded together. Both are judgements."""


def download(model: str) -> list[Path]:
    """The checkpoint's folder, followed by its base model's if it is an adapter. `NAME@REVISION` pins one."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if model.startswith((".", "/", "~")) or folder.exists():
            raise PassbandError(f"{model} is not a folder. Give --model a Hub name or a checkpoint's folder.")
        name, _, revision = model.partition("@")
        for tensors in ("*.safetensors", "*model*.bin"):
            patterns = [*_SMALL_FILES, tensors]
            folder = Path(
                snapshot_download(
                    name, revision=revision or None, allow_patterns=patterns, ignore_patterns=["*/*"]
                )
            )
            if checkpoint_files(folder):
                break
    if not checkpoint_files(folder):
        raise PassbandError(f"{model} holds no weights that transformers can read. Check --model.")
    adapter = folder / "adapter_config.json"
    if adapter.exists():
        return [folder, *download(json.loads(adapter.read_bytes())["base_model_name_or_path"])]
    return [folder]


def context_of(config: Any) -> int | None:
    return getattr(config.get_text_config(), "max_position_embeddings", None)


def end_of_turn(tokenizer: Any, folder: Path, config: Any) -> int | None:
    """The special token with which the chat template ends an answer, unless the model already stops there.

    TRL stops at it. A base model's end-of-sequence token is another one.
    """
    chat = [{"role": "user", "content": "question"}, {"role": "assistant", "content": "the reply"}]
    try:
        ending = tokenizer.apply_chat_template(chat, tokenize=False).rpartition("the reply")[2]
    except TemplateError:
        return None
    tokens = [t for t in tokenizer.encode(ending, add_special_tokens=False) if tokenizer.decode(t).strip()]
    if (folder / "generation_config.json").is_file():
        config = transformers.GenerationConfig.from_pretrained(folder)
    else:
        config = transformers.GenerationConfig.from_model_config(config)
    special = set(tokenizer.get_added_vocab().values()) - ends_of(config, tokenizer)
    return tokens[-1] if tokens and tokens[-1] in special else None


def ends_of(generation_config: Any, tokenizer: Any) -> set[int | None]:
    """The end-of-sequence tokens."""
    ends = generation_config.eos_token_id
    return {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}


def prompt_prefix(tokenizer: Any) -> str:
    """What the tokenizer puts before plain text: its BOS token, or nothing."""
    whole, bare = tokenizer.encode("a"), tokenizer.encode("a", add_special_tokens=False)
    return str(tokenizer.decode(whole[: whole.index(bare[0])]))


def pick_device() -> tuple[str, torch.dtype]:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if torch.cuda.is_available():
        device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    elif torch.backends.mps.is_available():
        device, native = "mps", torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        device, native = "cpu", torch.cpu._is_avx512_bf16_supported()
    return device, torch.bfloat16 if native else torch.float32


def load_model(folders: list[Path], device: str, dtype: torch.dtype) -> Any:
    transformers.utils.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folders[-1], trust_remote_code=False)
    # A model that also reads images, such as Mistral3, writes text as any other does.
    text_only = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    with_images = not text_only and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    kind: Any = transformers.AutoModelForImageTextToText if with_images else transformers.AutoModelForCausalLM
    loaded = kind.from_pretrained(
        folders[-1],
        dtype=dtype,
        device_map="auto" if device == "cuda" else device,
        trust_remote_code=False,
        output_loading_info=True,
    )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):  # transformers would fill these with random numbers
        raise PassbandError(
            f"{folders[-1]} lacks {len(missing)} of the model's tensors, such as {missing[0]}. "
            "Save it again as a whole transformers model."
        )
    if len(folders) > 1:
        model.load_adapter(str(folders[0]))
    return model.eval()


def rows_that_fit(model: Any, longest: int) -> int:
    """The batch size to start with.

    An accelerator that runs out of memory says so, and the batch is halved. A CPU process would be killed
    instead, so its batch is sized for the worst case: the cache of `longest` tokens after a long prompt.
    """
    if model.device.type != "cpu":
        return ACCELERATOR_ROWS
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    width = config.hidden_size // heads * (getattr(config, "num_key_value_heads", None) or heads)
    row_bytes = 2 * config.num_hidden_layers * width * model.dtype.itemsize * (longest + 1024)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return int(max(1, min(CPU_ROWS, (memory - model.get_memory_footprint()) // 2 // row_bytes)))
