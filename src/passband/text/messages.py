"""The text of a chat message, whose content may be a list of parts."""

from typing import Any


def text_parts(content: Any) -> list[Any]:
    """Each part's text. None stands for a part without any, such as an image."""
    parts = content if isinstance(content, list | tuple) else [content or ""]
    return [part.get("text") if isinstance(part, dict) else part for part in parts]


def flattened(content: Any, separator: str = "") -> str:
    return separator.join(part or "" for part in text_parts(content))
