"""Settings for reading pools and suites."""

import json
import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from passband.recipe.base import Label, Settings
from passband.recipe.framing import Example
from passband.recipe.verifying import check_verifier

# An option starts at "::name=", so a path or a template may hold "::", "=" and commas.
_OPTION = re.compile(r"::([a-z_-]+)=")

Text = Annotated[Label, Field(min_length=1)]

OVERRIDES: dict[str, Any] = {"instruction": "", "system": "", "examples": (), "verifier": "", "max_tokens": 0}
"""The recipe's settings that one pool may have its own of, and how its `none` is held."""


class Source(Settings):
    """One pool or suite, with the options that apply to it alone.

    A path will do in its place, or a string such as `pool.csv::prompt=Frage::gold=Antwort`.
    """

    path: Text
    """A file, a folder or `hf:NAME`."""
    name: Text | None = None
    """What rows and the provenance call it. Default: the file's name."""
    license: str | None = None
    """Its licence. Default: the one on its card."""
    split: Text | None = None
    """The split of a Hub dataset or a folder."""
    config: Text | None = None
    """The configuration of a Hub dataset, or a folder's subfolder."""
    revision: Text | None = None
    """The branch, tag or commit of a Hub dataset."""
    sheet: Text | None = None
    """The sheet of a workbook."""
    prompt: Text | None = None
    """The prompt's column, or a template such as `{body} {question}`."""
    gold: Text | None = None
    """The gold's column or template."""
    id: Text | None = None
    """The id's column or template."""
    subject: Text | None = None
    """The subject's column or template."""
    choices: Text | None = None
    """The column that lists the options of a multiple-choice question."""
    index_base: Annotated[int, Field(ge=0, le=1)] | None = None
    """The number of the first option, where the gold is an option's number."""
    domain: Text | None = None
    """The domain of all its rows. Default: its name."""
    domain_column: Text | None = None
    """The column or template that gives each row's domain."""
    instruction: str | None = None
    """Its own instruction, in place of the recipe's. `none` for no instruction."""
    system: str | None = None
    """Its own system prompt. `none` keeps the recipe's from its rows."""
    examples: tuple[Example, ...] | None = None
    """Its own worked examples, as tables or as a JSON list. `none` for no examples."""
    verifier: str | None = None
    """Its own verifier. `none` sets the recipe's aside, so that each row gets the one that fits it."""
    max_tokens: Annotated[int, Field(ge=0)] | None = None
    """Its own token limit. `none` or 0 for no limit but the context."""

    @field_validator(*OVERRIDES, mode="before")
    @classmethod
    def _none_or_text(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        if value.strip().lower() in ("", "none"):
            return OVERRIDES[info.field_name or ""]
        if info.field_name == "verifier":
            check_verifier(value)
        try:
            return json.loads(value) if info.field_name == "examples" else value
        except ValueError:
            raise ValueError('give JSON, as in [{"prompt": "1+1?", "response": "2"}], or none.') from None

    @model_validator(mode="after")
    def _has_one_domain(self) -> Self:
        if self.domain and self.domain_column:
            raise ValueError("Give a pool either domain, a name for all its rows, or domain_column.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return {"path": os.fspath(value)}
        if isinstance(value, str):
            path, *options = _OPTION.split(value)
            names = [name.replace("-", "_") for name in options[::2]]
            return {"path": path, **dict(zip(names, options[1::2], strict=True))}
        if isinstance(value, dict) and isinstance(value.get("path"), os.PathLike):
            return {**value, "path": os.fspath(value["path"])}
        return value

    @classmethod
    def parse(cls, value: Any) -> Self:
        """A source from a string, a path, a table of options or another source."""
        return value if isinstance(value, cls) else cls.of(**cls._from_text(value))  # type: ignore[operator]


class Reading(Settings):
    """How pools and suites are read, where a source does not say."""

    prompt_column: Text | None = None
    """The prompt's column in every pool, such as `meta.task`, or a template such as `{body} {question}`."""
    gold_column: Text | None = None
    """The gold's column or template in every pool."""
    id_column: Text | None = None
    """The id's column or template in every pool."""
    subject_column: Text | None = None
    """The subject's column or template in every pool."""
    domain_column: Text | None = None
    """The column or template that gives each row's domain, in every pool. Default: a row's domain is its pool."""
    choices_column: Text | None = None
    """The column that lists multiple-choice options in every pool."""
    split: Text | None = None
    """The split of every pool that has splits. Default: train."""
    eval_prompt_column: Text | None = None
    """The prompt's column or template in every suite."""
    eval_gold_column: Text | None = None
    """The gold's column or template in every suite."""
    eval_id_column: Text | None = None
    """The id's column or template in every suite."""
    eval_split: Text | None = None
    """The split of every suite that has splits. Default: all but train."""

    def applied_to(self, source: Source, role: Literal["pool", "suite"]) -> Source:
        """The source, with these settings wherever it has none of its own."""
        prefix = "eval_" if role == "suite" else ""
        flags = {part: f"{prefix}{part}_column" for part in ("prompt", "gold", "id", "subject", "choices")}
        flags["split"] = f"{prefix}split"
        if not source.domain:
            flags["domain_column"] = f"{prefix}domain_column"
        update = {part: getattr(source, part) or getattr(self, flag, None) for part, flag in flags.items()}
        return source.model_copy(update=update)
