"""The process that runs a user's verifier, or math-verify: `python -m passband.verifiers.worker`."""

import hashlib
import importlib.util
import os
import pkgutil
import signal
import sys
import sysconfig
from contextlib import suppress
from functools import reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any

from passband.files import sha256_of
from passband.types import Prompt, Verdict
from passband.verifiers.base import UNFINISHED
from passband.verifiers.code import remote
from passband.verifiers.functions import as_call, verdict_of
from passband.verifiers.marks import after_reasoning


def math_verify(response: str, gold: str) -> Verdict:
    """math-verify at its defaults, on what follows the reasoning."""
    from math_verify import parse, verify

    if (text := after_reasoning(response)) is None:
        return UNFINISHED
    answer = parse(text)
    if not answer:
        return Verdict("no_answer", None, "math-verify finds no answer")
    if verify(parse(gold if "$" in gold.replace("\\$", "") else f"${gold}$"), answer):
        return Verdict("solved", str(answer[-1]), "math-verify accepts the answer")
    return Verdict("wrong", str(answer[-1]), "math-verify rejects the answer")


def _load(name: str) -> tuple[Any, str]:
    """The verifier, and a hash of its module and of the user's other modules that it imports."""
    if name == "math-verify":
        math_verify("1", "1")
        return math_verify, f"math-verify {version('math-verify')}"
    before = set(sys.modules)
    place, _, attribute = name.rpartition(":")
    if place.endswith(".py"):
        path = Path(place).resolve()
        sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        module = pkgutil.resolve_name(f"{place}:")
    target = reduce(getattr, attribute.split("."), module)
    installed = (
        *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
        str(Path(__file__).parents[1]),
    )
    files = {
        vars(sys.modules[each]).get("__file__")
        for each in set(sys.modules) - before
        if hasattr(sys.modules[each], "__dict__")
    }
    own = {file for file in files if file and not file.startswith(installed)} | {module.__file__}
    hashes = sorted(sha256_of(Path(file)) for file in own if file and Path(file).is_file())
    return target, hashlib.sha256("".join(hashes).encode()).hexdigest()


def main() -> None:
    # The user's code may print or read, so the messages move off the standard streams.
    source, sink = os.dup(0), os.dup(1)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    setup = remote.read(source)
    sys.path[:0] = setup["path"]
    try:
        target, digest = _load(setup["name"])
        call = as_call(target)
    except Exception as error:
        remote.write(sink, {"error": f"{type(error).__name__}: {error}"})
        return
    remote.write(sink, {"code": digest})
    while True:
        request = remote.read(source, 1 << 30)
        # If passband is killed while the verifier hangs, nobody else would end this process.
        signal.alarm(int(setup["seconds"]) + 60)
        try:
            reply: Any = {
                "verdict": verdict_of(
                    call(request["response"], Prompt(**request["prompt"])), setup["solved_at"]
                )
            }
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        signal.alarm(0)
        remote.write(sink, reply)


if __name__ == "__main__":
    with suppress(remote.Broken):
        main()
