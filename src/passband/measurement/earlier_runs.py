"""Whether the rollouts that a ledger holds are those of the policy that answers now."""

from itertools import groupby
from pathlib import PurePath
from statistics import fmean

from passband.errors import PassbandError
from passband.policies import batch
from passband.policies.base import Identity
from passband.policies.server.signs import is_garbled
from passband.recipe import Serving
from passband.records.ledger import Ledger

_ROLLOUTS_EXAMINED = 20_000
"""Enough to show a limit that cuts one rollout in a thousand, and quick to read."""
_GARBLED_BYTES = 64
"""Blank text, or one short piece over and over, compresses to less."""
_STRETCH_ROLLOUTS, _STRETCH_PROMPTS = 16, 3
"""The shortest stretch that is put down to the server. A judgement."""


def require_same_weights(now: Identity, ledger: Ledger, asked: str, checkpoint: str | None) -> None:
    """Refuse a `--checkpoint` that stayed the same while the server says that it loaded something else."""
    if not now.loaded or now.weights_sha256:
        return
    for run in reversed(ledger.runs(asked)):
        before = Identity.model_validate_json(run.policy)
        if before.loaded and not before.weights_sha256:
            loaded = now.loaded
            if run.format == 1:  # It stored only the last part of each path.
                loaded = " on ".join(PurePath(path).name for path in loaded.split(" on "))
            if loaded == before.loaded:
                return
            raise PassbandError(
                f"The server has loaded {now.loaded!r}, but the rollouts stored under --checkpoint {checkpoint} "
                f"came from {before.loaded!r}. Serve that again, by that path, or give the new weights a "
                "--checkpoint of their own."
            )


def began_offline(now: Identity, settings: Serving, ledger: Ledger, asked: str) -> Identity | None:
    """The batch jobs that first stood for this policy, if `now` is the server that goes on from them.

    Jobs show less of themselves than a server does, so the first server to answer to the same model and checkpoint
    is taken for the same policy. Any later one must match that server.
    """
    runs = [Identity.model_validate_json(run.policy) for run in ledger.runs(asked)]
    if not runs or runs[0].server != batch.SERVER or now.server == batch.SERVER:
        return None
    jobs, first = runs[0], next((run for run in runs if run.server != batch.SERVER), now)
    if jobs.weights_sha256 and now.weights_sha256 not in (None, jobs.weights_sha256):
        return None
    facts = ["weights_sha256", "revision", "chat_template", *["context"] * (not settings.max_tokens)]
    return jobs if all(getattr(now, fact) == getattr(first, fact) for fact in facts) else None


def drawn_wrongly(now: Identity, settings: Serving, ledger: Ledger, asked: str) -> str | None:
    """How the rollouts that 0.1.0 stored for this policy differ from a trainer's, if they do.

    Their texts cannot be repaired, since they do not say what ended them. Runs of format 1 never change, so
    every later run comes to the same answer.
    """
    runs = [run.id for run in ledger.runs(asked, now.weights_sha256) if run.format == 1]
    if not runs or now.server == "custom":
        return None
    if settings.stop:
        return "lack the stop string that ended them"
    if now.server == "sglang" and " on " in (now.loaded or ""):
        return "came from the base model, without the adapter"
    lengths = ledger.lengths(runs, _ROLLOUTS_EXAMINED)
    cut = [tokens for tokens, truncated in lengths if truncated]
    # A server does not say whether it stops at that token by itself. Where it does not, most are cut off.
    if now.end_of_turn and (now.device or 2 * len(cut) > len(lengths)):
        return f"ran on past {now.end_of_turn}"
    # The end of the context cuts each prompt at another length. A limit cuts all at one, which is shorter.
    unlimited = now.server == "vllm" and settings.max_tokens is None
    if unlimited and cut and now.context and fmean(cut) < now.context / 2:
        return "were cut off, perhaps at the checkpoint's own limit"
    if not now.device and _has_bad_stretch(ledger, runs, settings.max_tokens):
        return "hold a stretch of empty or garbled replies"
    return None


def _has_bad_stretch(ledger: Ledger, runs: list[int], limit: int | None) -> bool:
    """A policy's own garbled replies are scattered. A server's arrive in a row, whatever the prompt."""
    brief = ledger.brief_rollouts(runs, _GARBLED_BYTES)
    garbled = [(number, prompt) for number, prompt, rollout in brief if is_garbled(rollout, limit, True)]
    in_stretches = 0
    for _, stretch in groupby(enumerate(garbled), lambda pair: pair[1][0] - pair[0]):
        prompts = [prompt for _, (_, prompt) in stretch]
        if len(prompts) >= _STRETCH_ROLLOUTS and len(set(prompts)) >= _STRETCH_PROMPTS:
            in_stretches += len(prompts)
    return 2 * in_stretches > len(garbled)
