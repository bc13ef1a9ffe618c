"""Writes docs/settings.md and recipe/keywords.py from the schemas: python -m tests.settings_page"""

import json
from pathlib import Path

from passband import recipe
from tests.keywords import keywords_module

GROUPS = {
    "The set": recipe.Building,
    "Policy": recipe.Serving,
    "Measuring": recipe.Measuring,
    "Domains": recipe.Mixing,
    "Prompt template": recipe.Framing,
    "Verifying": recipe.Verifying,
    "Environments": recipe.Acting,
    "Overlap and order": recipe.Matching,
    "Reading": recipe.Reading,
    "One pool or suite": recipe.Source,
}
INTRODUCTION = """# Settings

These are the settings of `build`. Each is a TOML key and a Python keyword, such as `max_tokens`, and a flag, such as
`--max-tokens`. In Python, write `from` as `from_`. To give several values, use a list, or repeat the flag. For the
other commands, see `passband COMMAND --help`.

A recipe file also has `pools` and `eval`. Each lists paths, or tables with the keys of
[one pool or suite](#one-pool-or-suite). On the command line those keys follow the path, as in `pool.csv::gold=result`.

| Environment variable | Meaning |
|---|---|
| `OPENAI_API_KEY` | The server's key, unless `api_key_env` names another variable |
| `PASSBAND_ENDPOINT_KEY` | The key of a server that has moved, if its build or recipe named `api_key_env` |
| `PASSBAND_ASK_KEY` | The key of `review --ask-endpoint` |
| `PASSBAND_CACHE` | The folder for embeddings, match scores and hashes of weights. Default: the user's cache folder. |
| `TMPDIR` | Where temporary copies of pools go |
"""


def settings_page():
    lines = [INTRODUCTION]
    for title, group in GROUPS.items():
        lines += [f"## {title}\n", "| Setting | Meaning |", "|---|---|"]
        for name, field in group.model_fields.items():
            unset = field.is_required() or field.default_factory or field.default in (None, ())
            default = "" if unset else f" Default: `{json.dumps(field.default)}`."
            lines.append(f"| `{field.alias or name}` | {' '.join(field.description.split())}{default} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/settings.md").write_text(settings_page())
    Path(recipe.__file__).with_name("keywords.py").write_text(keywords_module())
