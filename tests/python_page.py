"""Writes docs/python.md from the docstrings of the public names: python -m tests.python_page

It reads the source instead of importing it, since TRL and verl cannot be installed together.
"""

import ast
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/python.md"
# A name's path under `passband`, and after a colon the members to describe.
SECTIONS = {
    "Commands": "build inspect decontaminate verify audit export plan review select replenish report",
    "Builds and logs": """Built:prompts,counts Folder:rows,stored records.provenance.Provenance
        reviewing.Desk:verdict,save,undo estimating.estimates_of history.read_history""",
    "Training": """
        Curriculum:load,sample,observe,state_dict,load_state_dict,pass_rates,metrics,in_flight,retired,band,schedule
        curriculum.Feed:begin,rounds,draw,observe,end_step,save,load,compare_sampling curriculum.TrainingLog
        trl.GRPOTrainer trl.RLOOTrainer trl.dataset verl.Callback verl.Dataset verl.replay_buffer""",
    "Reward functions": """verifiers.rewards.trl_reward verifiers.rewards.make_trl_reward
        verifiers.rewards.compute_score verifiers.rewards.compute_score_async verifiers.rewards.slime_reward
        verifiers.rewards.reward_func replenishing.scorer.score""",
    "Values": "Prompt Rollout Verdict Band Recipe Source",
    "Errors": "PassbandError EmptySet AwaitingResults",
}
MADE_FROM_FIELDS = ("Prompt", "Rollout", "Verdict", "Band")
INTRODUCTION = """# Python reference

This page is generated from the docstrings. Each name is under `passband`, as in `passband.build`.

Every command but `demo` is a function, and its flags are keywords: `--max-tokens 512` is `max_tokens=512`. Editors,
type checkers and `help(passband.build)` know each keyword that `**settings` stands for. You can also write your own
[policy](policies.md#your-own-policy), [verifier](rewards.md#your-own-verifier), [environment](environments.md) or
[encoder](decontamination.md#the-encoder).
"""


def definition(module, name):
    """The function or class that a module defines or imports under this name."""
    path = ROOT.joinpath("src", *module.split("."))
    tree = ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text())
    if own := [node for node in tree.body if getattr(node, "name", None) == name]:
        return own[-1]
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return definition(next(node.module for node in imports if name in [a.name for a in node.names]), name)


def member(owner, name):
    return next((node for node in owner.body if getattr(node, "name", None) == name), None)


def call(name, node):
    """How a name is used: a function with its parameters, and a class with its constructor's or its fields."""
    if isinstance(node, ast.ClassDef):
        if any(ast.unparse(base) == "PassbandError" for base in node.bases):
            return name
        if constructor := member(node, "__init__"):
            return call(name, constructor)
        fields = [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
        return f"{name}({', '.join(fields)})" if name in MADE_FROM_FIELDS else name
    if any(ast.unparse(each) == "property" for each in node.decorator_list):
        return name
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{name}({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(node.args))})"


def as_markdown(docstring):
    """An indented paragraph is code, and `name: text` at the start of a line describes a parameter."""
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith("    "):
            yield f"```python\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield re.sub(r"^([a-z_]+): ", r"- `\1`: ", paragraph, flags=re.MULTILINE)


def entry(path, members):
    module, _, name = f"passband.{path}".rpartition(".")
    node = definition(module, name)
    yield f"### `{path}`"
    if (usage := call(name, node)) != name:
        yield f"`{usage}`"
    yield from as_markdown(ast.get_docstring(node))
    if members:
        methods = (member(node, name) for name in members.split(","))
        yield "\n".join(f"- `{call(each.name, each)}`: {summary(each)}" for each in methods)


def summary(node):
    return " ".join(ast.get_docstring(node).partition("\n\n")[0].split())


def python_page():
    parts = [INTRODUCTION.rstrip()]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for path, _, members in (name.partition(":") for name in names.split()):
            parts += entry(path, members)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(python_page())
