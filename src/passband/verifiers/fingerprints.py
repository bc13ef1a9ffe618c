"""What a verdict depends on: one verifier's code, the settings, and the row.

`fingerprint` is part of the stored format. Audit recomputes it from a provenance of any age.
"""

import ast
import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from passband.recipe.verifying import BUILT_IN
from passband.types import Prompt

_PACKAGE = Path(__file__).parents[1]
_NO_BEARING = ("passband.errors", "passband.recipe")
"""Imports that decide no verdict. Settings enter a fingerprint by their values."""
_RUNNER_OF_FORMAT_1 = "362b2ec6eb2c89bd9ca937a63dfdcac67da4d2d5402e0ebf02eed8bd4c2cc9ab"
"""Release 0.1.0 hashed all verifiers together, and recorded the hash only if a built-in one was used."""
_NOT_IN_THE_KEY = (
    "verifier", "row_verifiers", "verifier_concurrency", "judge_model", "judge_endpoint", "judge_api_key_env",
)  # fmt: skip


def is_ours(name: str) -> bool:
    return name in BUILT_IN and name != "math-verify"


def settings_key(settings: Mapping[str, Any]) -> str:
    """The `Verifying` settings, without those that only choose or reach a verifier."""
    return json.dumps({k: v for k, v in settings.items() if k not in _NOT_IN_THE_KEY}, sort_keys=True)


def fingerprint(name: str, code: str, runner: str, settings: str, prompt: Prompt) -> str:
    """`code` is the verifier's hash. `runner` is that of our code which runs a verifier that is not ours."""
    if name == "judge":  # Its `code` covers all that bears on it, so that no other setting has it paid again.
        settings = ""
    parts = [name, code if is_ours(name) else runner, settings, prompt.gold, prompt.text]
    if not is_ours(name):
        parts.append(code)
    if name not in BUILT_IN:
        row = [prompt.id, prompt.source, dict(prompt.columns)]
        parts.append(json.dumps(row, sort_keys=True, default=str))
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=12).hexdigest()


class RecordedVerifiers:
    """The verifiers of a finished build, from the `Judge.describe()` in its provenance."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        self._code, self._settings = described["code"], settings_key(described["settings"])
        self._runner = described.get("runner", _RUNNER_OF_FORMAT_1)

    def fingerprints(self, prompt: Prompt) -> Iterator[str]:
        """The row's fingerprint under each. Which one it was given is the choice of that build's release."""
        for name, code in self._code.items():
            yield fingerprint(name, code, self._runner, self._settings, prompt)


@cache
def code_hash(*names: str, package: Path = _PACKAGE) -> str:
    """A hash of these modules or subpackages of `verifiers`, and of all that they import from passband.

    It reads syntax trees, so comments, docstrings, layout and the version of Python make no difference.
    """
    roots = [package / "verifiers" / name for name in names]
    pending = [file for root in roots for file in list(root.rglob("*.py")) or [root.with_suffix(".py")]]
    hashes: dict[Path, bytes] = {}
    while pending:
        if (file := pending.pop()) not in hashes:
            hashes[file], imports = _read(file.read_bytes())
            for module in imports:
                if module.startswith("passband.") and not module.startswith(_NO_BEARING):
                    path = package.joinpath(*module.split(".")[1:])
                    pending += filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))
    return hashlib.sha256(b"".join(sorted(hashes.values()))).hexdigest()


@cache
def _read(source: bytes) -> tuple[bytes, set[str]]:
    """A module's hash, and the names that it imports. `ast.dump` differs between versions of Python."""
    words: list[str] = []
    imports: set[str] = set()

    def write(node: ast.AST) -> None:
        if isinstance(node, ast.Constant):
            return words.append(ascii(node.value))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return None
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imports.update([f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)])
        elif isinstance(node, ast.JoinedStr):  # Some versions put empty strings among the parts.
            node.values = [part for part in node.values if getattr(part, "value", None) != ""]
        words.append(type(node).__name__)
        for field in node._fields:
            if value := getattr(node, field, None):  # Fields that later versions add are empty.
                words.append(field)
                for item in value if isinstance(value, list) else (value,):
                    write(item) if isinstance(item, ast.AST) else words.append(ascii(item))
        return words.append(")")

    for statement in ast.parse(source).body:
        write(statement)
    return hashlib.sha256(" ".join(words).encode()).digest(), imports
