"""The gold in a cell: a bare answer, or the one that a worked solution marks."""

import re
from typing import Any

from passband.pools.values import parsed, spelling
from passband.text.boxes import box_content

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?![A-Za-z])\s*")
_UNBRACED = re.compile(r"-?\d+(?:\.\d+)?|\w")
_BETWEEN_BOXES = re.compile(r"(?:[\s$,;}]|\\[()\[\], ]|\\q?quad|\\text\{|and|or){0,20}")
_HASHES = re.compile(r"(?<!\S)#### *([^\n#]+)(?:\nThe answer is[^\n]*)?\Z")
_STATED = re.compile(r"(?:The (?:final )?answer is|(?:^|\n)(?:Final )?[Aa]nswer:):? *([^\n]{1,80}?)\.?\Z")
_ANSWER_KEYS = ("target", "answer", "final_answer", "ground_truth", "value", "text")
_ALIAS_KEYS = ("aliases", "normalized_aliases")
# Beside any other key, as with Countdown's `numbers`, the answer's key alone does not say what is right.
_DESCRIPTIVE = re.compile(
    r"(?:\w+_)?(?:solutions?|explanation|reasoning|rationale|steps|question|problem|id|index|source|style|type|units?"
    r"|start|end|name|value|text|answer|aliases|difficulty|level|subject|category|split)"
)
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")


def bare(value: Any, *, parts: bool = False) -> str:
    """The answer without the list or the object around it.

    Several values stay a JSON list, unless they are the `parts` of one answer. Texts in one are alternatives.
    """
    if isinstance(value, str):
        if not value.startswith('["') or not isinstance(inner := parsed(value), list) or len(inner) > 1:
            return value.strip()
        value = inner
    if isinstance(value, dict):
        return _of_object(value)
    if isinstance(value, list):
        distinct = dict.fromkeys(map(spelling, value))
        if len(value) <= 1 or (len(distinct) == 1 and isinstance(value[0], str) and not parts):
            return bare(value[0]) if value else ""
        if parts:
            return ", ".join(map(bare, value))
    return spelling(value)


def _of_object(value: dict[str, Any]) -> str:
    # In a table, each row's object also has the other rows' keys, as null.
    filled = {key: item for key, item in value.items() if item is not None}
    key = next((key for key in _ANSWER_KEYS if key in filled), None)
    if not key or not all(other == key or _DESCRIPTIVE.fullmatch(other) for other in filled):
        return spelling(filled) if filled else ""
    aliases = [alias for name in _ALIAS_KEYS if isinstance(filled.get(name), list) for alias in filled[name]]
    return bare([bare(filled[key]), *aliases] if aliases else filled[key])


def are_different_numbers(value: list[Any]) -> bool:
    """Such texts cannot be spellings of one answer."""
    if not all(isinstance(v, str) and _PLAIN_NUMBER.fullmatch(v) for v in value):
        return False
    return len(set(map(float, value))) > 1


def marked(text: str, *, stated: bool = False) -> str | None:
    """The answer after a closing `####`, or in the last box. If `stated`, also after "The answer is"."""
    at = text.rfind("####")
    if at >= 0 and (found := _HASHES.match(text, at)) and "\\box" not in found[1]:
        return found[1].strip()
    if "box" in text and (boxes := _last_boxes(text)) is not None:
        return boxes
    found = _STATED.search(text[-400:]) if stated else None
    return found[1] if found else None


def _last_boxes(text: str) -> str | None:
    """The last box's content. Boxes that stand side by side are the parts of one answer."""
    run: list[str] = []
    end = 0
    while box := _BOX.search(text, end):
        if not _BETWEEN_BOXES.fullmatch(text, end, box.start()):
            run = []
        token = _UNBRACED.match(text, box.end())
        content, end = (token[0], token.end()) if token else box_content(text, box.end())
        if content is None:
            return None
        run.append(content)
    return ", ".join(dict.fromkeys(filter(None, run))) if run else None
