"""A command's --help: an example, the flags that it uses, and then the others by group."""

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from inspect import Parameter
from typing import Any

from cyclopts import Argument, ArgumentCollection

EXAMPLES = {
    "demo": "passband demo --out passband-demo",
    "build": """passband build pool.jsonl --eval aime24.jsonl --out run --license MIT \\
  --model Qwen/Qwen3-8B --endpoint http://localhost:8000/v1 \\
  --checkpoint 9c925d6 --max-tokens 8192
passband build --config recipe.toml""",
    "inspect": "passband inspect pool.jsonl\npassband inspect pool.csv --prompt-column task --gold-column result",
    "audit": "passband audit run",
    "decontaminate": "passband decontaminate pool.jsonl --eval aime24.jsonl --out clean",
    "verify": "passband verify responses.jsonl --verifier math",
    "export": "passband export run --format trl --out train.jsonl",
    "plan": "passband plan run --steps 500 --batch-size 64 --group-size 8",
    "review": "passband review run\npassband review run --list --limit 20",
    "select": "passband select trainer-output --by variance --keep 10% --out chosen",
    "replenish": "passband replenish run --keep 2000",
    "report": "passband report run\npassband report trainer-output --out training.html",
}
_WIDEST, _INDENT = 110, 30
"""The widest line, and the column in which descriptions start, in characters."""


def help_page(command: str, description: str, known: ArgumentCollection) -> str:
    width = min(max(shutil.get_terminal_size().columns, 2 * _INDENT), _WIDEST)
    shown = [argument for argument in known if argument.show]
    used = EXAMPLES[command].split()
    first = [argument for argument in shown if not argument.name.startswith("--")]
    first += sorted((each for each in shown if each.name in used), key=lambda each: used.index(each.name))
    groups: dict[str, list[Argument]] = defaultdict(list, {"Start with these": first})
    for argument in shown:
        if not any(argument is each for each in first):
            groups[_group(argument)].append(argument)

    lines = [textwrap.fill(" ".join(part.split()), width) + "\n" for part in description.split("\n\n")]
    lines += ["Example:", textwrap.indent(EXAMPLES[command], "  ")]
    for title, arguments in groups.items():
        lines += ["", f"{title}:", *(line for argument in arguments for line in _entry(argument, width))]
    if any(each.name.startswith("--") and each.token_count()[1] for each in shown):
        lines += ["", "A flag marked ... takes several values: repeat it, or list them after it."]
    return "\n".join(lines)


def _group(argument: Argument) -> str:
    names = [getattr(group, "name", group) for group in argument.parameter.group]  # type: ignore[union-attr]
    return next((str(name) for name in names if name != "Parameters"), "Other flags")


def _entry(argument: Argument, width: int) -> Iterator[str]:
    text = " ".join((argument.parameter.help or "").split())
    if (choices := argument.get_choices()) and not all(choice in text for choice in choices):
        text += f" One of: {', '.join(choices)}."
    if (default := _spelled(argument.field_info.default)) and "Default" not in text:
        text += f" Default: {default}."
    if argument.field_info.default is True:
        text = f"Do not {text[0].lower()}{text[1:]}"
    if argument.required and argument.name.startswith("--"):
        text += " Required."
    name = f"  {_usage(argument)}  "
    if len(name) > _INDENT:
        yield name.rstrip()
        name = ""
    yield from textwrap.wrap(
        text,
        width,
        initial_indent=name.ljust(_INDENT),
        subsequent_indent=" " * _INDENT,
        break_on_hyphens=False,
    )


def _usage(argument: Argument) -> str:
    count, repeats = argument.token_count()
    if not argument.name.startswith("--"):
        return f"{argument.name}{'...' * repeats}"
    if argument.field_info.default is True:
        return str(argument.negatives[0])
    if isinstance(argument.field_info.default, dict):
        return f"{argument.name}.KEY VALUE"
    if not count:
        return str(argument.name)
    return f"{argument.name} {'LOW HIGH' if count == 2 and not repeats else 'VALUE'}{'...' * repeats}"


def _spelled(default: Any) -> str:
    """As it would be typed. Nothing for a switch, or for a setting that has no default."""
    if default is Parameter.empty or default is None or isinstance(default, bool | dict):
        return ""
    return " ".join(map(str, default)) if isinstance(default, tuple) else str(default)
