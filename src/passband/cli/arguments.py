"""Settling which flag each word of a command line belongs to, before the parser converts any value."""

from collections.abc import Iterator, Sequence
from os.path import exists

from cyclopts import ArgumentCollection, CycloptsError

from passband._support.wording import did_you_mean

_TAKE_FILES = ("--eval", "--add", "--from", "--rollouts-from")
_SUPPLY_POOLS = ("--config", "--from", "--environment")


def one_value_per_flag(words: Sequence[str], known: ArgumentCollection) -> Iterator[str]:
    """Rewrite `--flag a b` as `--flag a --flag b`, for each flag that can be repeated, and refuse unknown flags.

    Left alone, the parser would take `b` for a pool. The one exception is `--endpoint URL pool.jsonl`, where a file
    follows a flag that takes no files. It is the pool if the command has no other, and is refused if it has.
    """
    has_path = any(word.partition("=")[0] in _SUPPLY_POOLS for word in words)
    repeatable, width, at = None, 1, 0
    while at < len(words) and words[at] != "--":
        word, taken = words[at], 1
        if word.startswith("--"):
            flag, attached, value = word.partition("=")
            width, repeats = _values_of(flag, known)
            repeatable = flag if repeats else None
            first = value if attached else "".join(words[at + 1 : at + 2])
            taken += max(_width(first, width) - bool(attached), 0)
        elif not repeatable or word.startswith("-"):
            has_path, repeatable = True, None
        elif repeatable.replace("_", "-") in _TAKE_FILES or not _is_source(word):
            yield repeatable
            taken = _width(word, width)
        elif has_path:
            raise CycloptsError(
                msg=f"{word} names a file or a dataset, but it follows {repeatable}. If it is a pool, put it before "
                f"the flags. If it is a value, write {repeatable} {word}."
            )
        else:
            has_path, repeatable = True, None
        yield from words[at : at + taken]
        at += taken
    yield from words[at:]


def _values_of(flag: str, known: ArgumentCollection) -> tuple[int, bool]:
    """How many words make one value of the flag, and whether it takes several values."""
    try:
        argument, keys, _ = known.match(flag)
    except ValueError:
        names = [name[2:] for each in known if each.show for name in each.names if name.startswith("--")]
        raise CycloptsError(msg=f"There is no flag {flag}.{did_you_mean(flag[2:], names, '--')}") from None
    count, repeats = argument.token_count(keys)
    return count, repeats


def _width(value: str, words: int) -> int:
    """A value of several parts is one word if it is written as JSON."""
    return min(words, 1) if value.lstrip().startswith(("{", "[")) else words


def _is_source(word: str) -> bool:
    # Unlike Path.exists, this takes text that is too long for a file's name.
    return word.startswith("hf:") or exists(word.partition("::")[0])  # noqa: PTH110
