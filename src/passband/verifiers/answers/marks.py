"""Finding the answers that a response marks as final: boxes, answer tags and `####` lines."""

import re
from collections.abc import Callable
from typing import NamedTuple

from passband.recipe.verifying import AnswerFormat
from passband.text.boxes import box_content

MAX_MARKS = 24
"""How many marked answers are read, from the end. A bound on the work, set by judgement."""

_MAX_BOX_CHARACTERS = 20_000
_SIMPLE_BOX = re.compile(r"\s{0,9}\{((?:[^{}\\]|\\.|\{[^{}]*\})*+)\}| +([^\s$]{1,200})", re.DOTALL)
_HEADING = re.compile(r"\W*(?:\d+[.):]\W* \W*[A-Za-z]|[A-Za-z]{2,}.*[ :]|[A-Za-z]{4,})")


class Mark(NamedTuple):
    start: int
    end: int
    text: str | None
    """None if the mark is never closed."""
    declared: bool = False
    """Whether the mark can only mean "this is my answer". A box may also highlight a step."""


def find_marks(text: str, answer_format: AnswerFormat) -> list[Mark]:
    """In order of position. A mark that holds another, as a tag holds a box, yields to it."""
    if answer_format != "any":
        return {"boxed": _boxes, "tags": _tags, "hashes": _hashes}[answer_format](text)
    marks = _boxes(text)
    if ("#" not in text or "####" not in text) and ("<" not in text or "<answer>" not in text):
        return marks
    for outer in _tags(text) + _hashes(text):
        inner = [i for i, mark in enumerate(marks) if outer.start <= mark.start < outer.end]
        if inner:
            marks[inner[-1]] = marks[inner[-1]]._replace(declared=True)
        else:
            marks.append(outer)
    return sorted(marks, key=lambda mark: mark.start)


def between_marks(text: str, change: Callable[[str], str]) -> str:
    """The text with `change` applied to all but its marks."""
    pieces: list[str] = []
    done = 0
    for mark in find_marks(text, "any"):
        pieces += change(text[done : mark.start]), text[max(done, mark.start) : mark.end]
        done = max(done, mark.end)
    return "".join(pieces) + change(text[done:])


def _boxes(text: str) -> list[Mark]:
    command = "\\boxed"
    start = text.rfind(command)
    if start < 0 and (start := text.rfind(command := "\\fbox")) < 0:
        return []
    marks: list[Mark] = []
    for _ in range(MAX_MARKS):
        content, end = _braced(text, start + len(command))
        # An empty box repeats the instruction to use one.
        if content is None or content.strip(" ."):
            marks = [Mark(start, end, content), *(mark for mark in marks if mark.start >= end)]
        if (start := text.rfind(command, 0, start)) < 0:
            break
    return marks


def _braced(text: str, at: int) -> tuple[str | None, int]:
    if simple := _SIMPLE_BOX.match(text, at, at + _MAX_BOX_CHARACTERS):
        return (simple[1] if simple[2] is None else simple[2]).strip(), simple.end()
    return box_content(text, at, at + _MAX_BOX_CHARACTERS)


def _tags(text: str) -> list[Mark]:
    marks: list[Mark] = []
    limit = len(text)
    while len(marks) < MAX_MARKS and (start := text.rfind("<answer>", 0, limit)) >= 0:
        end = text.find("</answer>", start, limit)
        content = text[start + len("<answer>") : end].strip() if end >= 0 else None
        marks.append(Mark(start, end + len("</answer>") if end >= 0 else limit, content, True))
        limit = start
    return [mark for mark in reversed(marks) if mark.text not in ("", "...")]


def _hashes(text: str) -> list[Mark]:
    marks: list[Mark] = []
    limit = len(text)
    for _ in range(MAX_MARKS):
        if (start := text.rfind("####", 0, limit)) < 0:
            break
        line = text[start + 4 : min(limit, start + 500)].lstrip().partition("\n")[0].strip()
        end = text.find(line, start + 4) + len(line)
        # Markdown starts a heading in the same way, but a heading is never the last line.
        is_last = not text[end : end + 100].strip()
        if line.strip("# ") and not line.endswith(":") and (is_last or not _HEADING.match(line)):
            marks.append(Mark(start, end, line.strip("# "), True))
        limit = start
    return marks[::-1]
