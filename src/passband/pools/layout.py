"""How one shape of row becomes a prompt."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from passband.pools import chat, code, constraints, golds
from passband.pools.choices import OptionColumns
from passband.pools.columns import Column
from passband.pools.published import USUAL, Published, verifier_named
from passband.pools.values import BadRow, Row, spelling
from passband.text.messages import with_question
from passband.types import Content, question_of

Parts: TypeAlias = tuple[str, Content, str, str | None, str | None, Row]
"""A row's own id (or an empty one), prompt, gold, subject, verifier and other columns."""

GoldKind: TypeAlias = Literal["answer", "alternatives", "parts", "solution", "verbatim"]

_SEVERAL_LETTERS = re.compile(r"[A-Z](?:, [A-Z])+")
_NOTES = {"solution": " (the answer that it marks)"}


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns that hold each part of a prompt."""

    prompt: Column
    gold: Column | None = None
    kind: GoldKind = "answer"
    """`solution` counts only through the answer that it marks. `verbatim` is a gold that passband wrote."""
    from_reply: bool = False
    """Whether the gold is in the conversation's last turn."""
    id: Column | None = None
    subject: Column | None = None
    verifier: Column | None = None
    system: Column | None = None
    choices: OptionColumns | None = None
    tests: tuple[Column, ...] = ()
    prelude: Column | None = None
    rules: Column | None = None
    """The names of instruction-following rules. Their arguments are in `rule_arguments`, or else in `gold`."""
    rule_arguments: Column | None = None
    checked_by: Column | None = None
    """The source's own name for the row's verifier, which `published` translates."""
    published: Published = USUAL
    literal: bool = False
    """Whether the user's template gives the prompt, so that no test or starter code is added to it."""
    used: frozenset[str] = frozenset()
    """The keys that the parts replace."""

    @property
    def has_gold(self) -> bool:
        return bool(self.gold or self.tests or self.rules or self.from_reply)

    def mapping(self) -> dict[str, str]:
        gold = [
            column.label for column in (self.prelude, *self.tests, self.rules, self.rule_arguments) if column
        ]
        if self.gold:
            gold.append(self.gold.label + _NOTES.get(self.kind, ""))
        elif self.from_reply:
            gold.append(f"{self.prompt.label} (the assistant's last turn)")
        labels = {"id": self.id.label if self.id else "hash of the prompt", "prompt": self.prompt.label}
        labels["gold"] = ", ".join(gold)
        others = {"subject": self.subject, "system": self.system, "verifier": self.verifier}
        labels |= {part: column.label for part, column in others.items() if column}
        if self.choices:
            base = self.choices.base
            labels["choices"] = self.choices.label + ("" if base is None else f" (counted from {base})")
        return {part: label for part, label in labels.items() if label}

    def parts(self, row: Row) -> Parts:
        used = self.used
        columns = {key: value for key, value in row.items() if key not in used}
        verifier = _text(self.verifier.get(row)) or None if self.verifier else None
        value = self.gold.get(row) if self.gold else None
        prompt = self.prompt.get(row)
        if type(prompt) is not str or prompt.startswith("["):
            prompt, reply = self._content(prompt)
            value = reply if self.from_reply else value
        if self.kind == "verbatim" or verifier not in (None, "math", "math-verify", "choice", "code"):
            gold = spelling(value)
            if verifier == "constraints":
                gold = self._rules(row, value) or constraints.rules_in(golds.bare(value)) or gold
        elif self.rules and (rules := self._rules(row, value)):
            gold, verifier = rules, "constraints"
        elif (
            self.checked_by
            and not verifier
            and (verifier := self._asked_verifier(self.checked_by.get(row), columns)) in ("judge", "none")
        ):
            gold = golds.bare(value)
        elif (self.tests or _may_be_tests(value)) and (problem := self._code(row, prompt, value)):
            prompt, gold = problem
            verifier = verifier or "code"
        else:
            gold = spelling(value) if verifier == "code" else self._gold(value, columns)
            if gold.startswith(("[", "{")) and (rules := constraints.rules_in(gold)):
                gold, verifier = rules, verifier or "constraints"
            elif self.choices and (posed := self.choices.pose(row, question_of(prompt), gold)):
                prompt, gold = self._asking(prompt, posed[0]), posed[1]
                verifier = verifier or (
                    None if len(gold) > 1 and _SEVERAL_LETTERS.fullmatch(gold) else "choice"
                )
        if self.system and prompt and (system := spelling(self.system.get(row))):
            turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            if turns[0]["role"] != "system":
                prompt = [{"role": "system", "content": system}, *turns]
        subject = _text(self.subject.get(row)) or None if self.subject else None
        return _text(self.id.get(row)) if self.id else "", prompt, gold, subject, verifier, columns

    def _rules(self, row: Row, value: Any) -> str | None:
        arguments = self.rule_arguments.get(row) if self.rule_arguments else value
        return constraints.gold_from_rules(self.rules.get(row), arguments) if self.rules else None

    def _asked_verifier(self, name: Any, columns: Row) -> str | None:
        if type(name) is not str:
            name = ", ".join(map(spelling, name)) if isinstance(name, list) else spelling(name)
        verifier = verifier_named(self.published, name)
        if verifier == "none":
            columns["verifier"] = name  # for the message that sets the row aside
        return verifier

    def _content(self, value: Any) -> tuple[Content, Any]:
        if turns := chat.turns_in(value):
            messages, reply = chat.conversation(turns)
            return messages or "", reply
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        if isinstance(value, list | dict):
            raise BadRow(
                f"{self.prompt.label} holds neither text nor chat messages: {spelling(value)[:80]}. "
                f"Name the text inside it, as in ::prompt={self.prompt.label}.KEY"
            )
        return spelling(value), None

    def _gold(self, value: Any, columns: Row) -> str:
        if type(value) is str and value.isalnum() and self.kind == "answer":
            return value  # Most golds are such, and have nothing to unwrap.
        solution = self.kind == "solution"
        if solution and isinstance(value, list) and value:
            value = value[0]
        parts = self.kind == "parts" or (
            type(value) is list and self.kind == "answer" and golds.are_different_numbers(value)
        )
        text = golds.bare(value, parts=parts)
        answer = golds.marked(text, stated=solution)
        if answer is None and not solution:
            return text
        if self.gold and self.gold.key and self.gold.key != "gold":
            columns[self.gold.key] = value  # the worked solution is more than its answer
        return answer or ""

    def _code(self, row: Row, prompt: Content, value: Any) -> tuple[Content, str] | None:
        question = question_of(prompt)
        values = [column.get(row) for column in self.tests] or [value]
        gold = code.gold_from_tests(
            values, row, question, spelling(self.prelude.get(row)) if self.prelude else ""
        )
        if gold is None:
            return None
        if question and self.tests and not self.literal:
            prompt = self._asking(prompt, code.completed(question, gold, row))
        return prompt, gold

    def _asking(self, prompt: Content, question: str) -> Content:
        return question if isinstance(prompt, str) else with_question(prompt, question)


def _text(value: Any) -> str:
    return (
        value.strip() if type(value) is str else golds.bare(value[:1] if isinstance(value, list) else value)
    )


def _may_be_tests(value: Any) -> bool:
    if type(value) is str:
        return value.startswith(('{"', '[{"', '["assert', "assert ", "def check(", "[{'", "['assert"))
    return isinstance(value, dict | list)
