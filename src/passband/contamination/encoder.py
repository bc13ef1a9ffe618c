"""Embedding texts, with a model that loads only when a text is not in the cache."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from passband._support.files import sha256_of
from passband.contamination.cache import Cache
from passband.errors import PassbandError
from passband.recipe.matching import MINILM

MINILM_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 256
"""Tokens of a text that are embedded. Set by judgement."""
_ONNX = ("onnx/model.onnx", "model.onnx")
_SAFETENSORS = "model.safetensors"
_POOLING = "1_Pooling/config.json"

_Forward: TypeAlias = Callable[[NDArray[np.int64]], Any]
"""From a batch of token ids to the model's last states."""


class Encoder(Protocol):
    """Turns texts into vectors. A `SentenceTransformer` is one, and so is this:

        class Letters:
            def encode(self, texts):
                return [[text.count(letter) for letter in "etaoin"] for text in texts]

    Its vectors are cached only if it has a `revision`: a string that changes whenever they would.
    """

    def encode(self, texts: list[str], /) -> ArrayLike: ...


class PretrainedEncoder:
    """A sentence encoder from the Hub or a folder. ONNX weights are preferred, since they need no torch."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def revision(self) -> str:
        return sha256("".join(map(sha256_of, self._files.values())).encode()).hexdigest()

    def encode(self, texts: list[str], /) -> ArrayLike:
        # One text a run: padding changes a vector's last digits.
        tokenizer, run, first_token = self._model

        def embed(text: str) -> Any:
            # The model reads only the start, so the rest need not be tokenized.
            states = run(np.array([tokenizer.encode(text[: 20 * MAX_TOKENS]).ids], dtype=np.int64))[0]
            return states if states.ndim == 1 else states[0] if first_token else states.mean(axis=0)

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 32)) as threads:
            return np.array(list(threads.map(embed, texts)))

    @cached_property
    def _files(self) -> dict[str, Path]:
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            folder = self._download()
        weights = next((folder / name for name in (*_ONNX, _SAFETENSORS) if (folder / name).is_file()), None)
        if weights is None or not (folder / "tokenizer.json").is_file():
            raise self._refusal(f"it needs tokenizer.json, and {', '.join(_ONNX)} or {_SAFETENSORS}")
        files = {"weights": weights, "tokenizer": folder / "tokenizer.json", "pooling": folder / _POOLING}
        return {role: path for role, path in files.items() if path.is_file()}

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download, snapshot_download

        name, _, revision = self.name.partition("@")
        try:
            if self.name == MINILM:
                # A file at a pinned commit is found on disk with no request.
                hf_hub_download(name, _ONNX[0], revision=MINILM_REVISION)
                return Path(hf_hub_download(name, "tokenizer.json", revision=MINILM_REVISION)).parent
            wanted = [*_ONNX, "tokenizer.json", _POOLING]
            folder = Path(snapshot_download(name, revision=revision or None, allow_patterns=wanted))
            if not any((folder / weights).is_file() for weights in _ONNX):
                snapshot_download(
                    name, revision=revision or None, allow_patterns=[_SAFETENSORS, "config.json"]
                )
            return folder
        except Exception as error:  # The Hub's client raises its HTTP library's errors as well as its own.
            raise self._refusal(f"it is no folder, and the download failed ({_first_line(error)})") from error

    @cached_property
    def _model(self) -> tuple[Any, _Forward, bool]:
        from tokenizers import Tokenizer

        files = self._files
        load = _through_transformers if files["weights"].name == _SAFETENSORS else _through_onnx
        try:
            tokenizer = Tokenizer.from_file(str(files["tokenizer"]))
            run = load(files["weights"])
            run(np.zeros((1, 2), dtype=np.int64))
            pooling = json.loads(files["pooling"].read_bytes()) if "pooling" in files else {}
        except Exception as error:  # None of these libraries has a base class for its errors.
            raise self._refusal(_first_line(error)) from error
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer, run, bool(pooling.get("pooling_mode_cls_token"))

    def _refusal(self, cause: str) -> PassbandError:
        return PassbandError(
            f"Cannot load the encoder {self.name}: {cause}. Decontamination needs it. "
            f"Connect to the Hugging Face Hub, or pass --encoder a folder with a copy of {MINILM}."
        )


class Embeddings:
    """Unit vectors from an encoder, the same whether or not they were cached."""

    def __init__(self, encoder: str | Encoder) -> None:
        self.encoder: Encoder = PretrainedEncoder(encoder) if isinstance(encoder, str) else encoder
        self.name = encoder if isinstance(encoder, str) else type(encoder).__qualname__
        self._cache = Cache("embeddings", most=4_000_000)

    @property
    def revision(self) -> str | None:
        revision = getattr(self.encoder, "revision", None)
        return None if revision is None else str(revision)

    def can_read(self, text: str) -> bool:
        """MiniLM is an English model. To it, any two texts in Chinese or Russian look much the same."""
        if self.name != MINILM or text.isascii():
            return True
        letters = [letter for letter in text[: 4 * MAX_TOKENS] if letter.isalpha()]
        return 4 * sum(letter > "\u024f" for letter in letters) <= len(letters)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float64]:
        revision = self.revision
        keys = [sha256(f"{self.name}\n{revision}\n{text}".encode()).digest() for text in texts]
        vectors = self._cache.get(keys) if revision else {}
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        if missing:
            fresh = dict(
                zip(missing, map(np.ndarray.tobytes, self._encode([*missing.values()])), strict=True)
            )
            vectors |= fresh
            if revision:
                self._cache.put(fresh)
        # Products of half-precision numbers add up exactly in double precision, in any order.
        return np.array([np.frombuffer(vectors[key], "<f2") for key in keys], dtype=np.float64)

    def _encode(self, texts: list[str]) -> NDArray[np.float16]:
        vectors = np.asarray(self.encoder.encode(texts), dtype=np.float64)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise PassbandError(
                f"The encoder {self.name} must return one vector of finite numbers per text. "
                f"For {len(texts)} texts it returned an array of shape {vectors.shape}."
            )
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-30), dtype="<f2")


def _through_onnx(weights: Path) -> _Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    inputs = {put.name for put in session.get_inputs()}
    if unknown := inputs - {"input_ids", "attention_mask", "token_type_ids"}:
        raise ValueError(f"it is no sentence encoder, as it takes {min(unknown)}")

    def run(ids: NDArray[np.int64]) -> Any:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return session.run(None, {name: feed[name] for name in inputs})[0]

    return run


def _through_transformers(weights: Path) -> _Forward:
    if not find_spec("torch") or not find_spec("transformers"):
        raise ValueError("it has no ONNX weights, and its others need `pip install 'passband[local]'`")
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(weights.parent, dtype=torch.float32, trust_remote_code=False)
    model.requires_grad_(False)
    return lambda ids: model(input_ids=torch.from_numpy(ids))[0].numpy()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
