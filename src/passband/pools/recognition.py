"""Telling from some rows which columns hold what."""

from collections.abc import Sequence
from typing import Any

from passband.pools import chat, code, golds, names
from passband.pools.choices import OptionColumns, find_choices
from passband.pools.columns import Column, RowSample
from passband.pools.layout import GoldKind, Layout
from passband.pools.published import USUAL, Published, published_layout
from passband.pools.values import Row, listed, spelling
from passband.recipe import Source

# What a build measured belongs to that build's policy, not to the prompt.
_MEASURED = ("pool", "reason", "detail", "match", "successes", "rollouts", "p_hat", "interval", "confirmed")
_WRITTEN = frozenset(
    (
        *_MEASURED,
        "mean_tokens",
        "truncated",
        "no_answer",
        "verifying",
        "max_tokens",
        "own_limit",
        "reward_label",
    )
)


class UnclearColumn(Exception):
    """The rows do not say which column holds a part."""

    def __init__(self, part: str, cause: str) -> None:
        super().__init__(cause)
        self.part = part


def recognise(sample: RowSample, source: Source) -> Layout:
    """The layout of these rows. The source's options come first, then the usual names."""
    verifier = sample.first(names.VERIFIER)
    if verifier and not all(isinstance(value, str) for value in sample.values(verifier)):
        verifier = None
    ours = _written_by_passband(sample) and not (source.prompt or source.gold)
    published = USUAL if ours else published_layout(sample)
    prompt, used = _published_prompt(sample, source, published) or _prompt(sample, source, ours)
    if published.roles_in_text:
        prompt = _with_roles(prompt)
    tests = () if ours or source.gold else _tests(sample, published)
    rules = None if ours or source.gold else next(filter(sample.values, sample.each(names.RULES)), None)
    rule_arguments = sample.first(names.RULE_ARGUMENTS) if rules else None
    gold, kind = _gold(sample, source, prompt, tests)
    if published.gold_fields and not source.gold:
        gold, kind = _object_of(sample, published), "verbatim"
    elif rule_arguments and rules and all(map(rules.get, sample.rows)):
        gold, kind = None, "answer"
    prelude = sample.first(published.prelude)
    replies = [] if gold or tests or rules else _replies(sample, prompt)
    reply_kind = _kind_of_solutions(replies)
    choices = None if ours else find_choices(sample, source, gold)
    if choices and _posed_by_template(sample, choices, prompt):
        choices = None
    own_id = sample.named(source.id) if source.id else _id(sample, published)
    subjects = names.SUBJECT[:1] if ours else names.SUBJECT
    subject = sample.named(source.subject) if source.subject else sample.first(subjects)
    system = None if ours or source.prompt else sample.first(published.system) or _system(sample, prompt)

    replaced = (gold, verifier, system, rules, rule_arguments, prelude, *tests)
    used |= {column.key for column in replaced if column and column.key}
    used |= {column.key for column in (own_id, subject) if column and column.key in ("id", "subject")}
    used |= set(choices.keys if choices else ()) | (_WRITTEN if ours else set())
    if ours and all(row.get("domain") == row.get("pool") for row in sample.rows):
        used.add("domain")
    return Layout(
        prompt=prompt,
        gold=gold,
        kind="verbatim" if ours else reply_kind or kind,
        from_reply=reply_kind is not None,
        id=own_id,
        subject=subject,
        verifier=verifier,
        system=system,
        choices=choices,
        tests=tests,
        prelude=prelude,
        rules=rules,
        rule_arguments=rule_arguments,
        checked_by=None if source.gold else sample.first(published.checked_by),
        published=published,
        literal=bool(source.prompt and not sample.find(source.prompt)),
        used=frozenset(filter(None, used)),
    )


def _published_prompt(
    sample: RowSample, source: Source, published: Published
) -> tuple[Column, set[str | None]] | None:
    if source.prompt:
        return None
    column = sample.first(published.prompt) or (
        sample.named(published.template) if published.template else None
    )
    return (column, {column.key}) if column else None


def _with_roles(column: Column) -> Column:
    return Column(column.label, lambda row: chat.with_roles(column.get(row)), column.key)


def _object_of(sample: RowSample, published: Published) -> Column:
    fields = {key: sample.named(name) for key, name in published.gold_fields.items()}
    label = ", ".join(column.label for column in fields.values())
    return Column(label, lambda row: {key: listed(column.get(row)) for key, column in fields.items()})


def _posed_by_template(sample: RowSample, choices: OptionColumns, prompt: Column) -> bool:
    """Whether the user's template writes out the options, with labels of its own."""
    placed = [key for key in choices.keys if names.folded(f"{{{key}}}") in names.folded(prompt.label)]
    return bool(placed) and not isinstance(listed(sample.rows[0].get(placed[0])), list | dict)


def _written_by_passband(sample: RowSample) -> bool:
    keys = set(sample.keys)
    built = {"id", "prompt", "gold"} <= keys and ("pool" in keys or {"verifier", "reason"} <= keys)
    return built or "verifying" in keys or sample.find("extra_info.verifying") is not None


def _is_wording(value: Any) -> bool:
    """Whether a value could be a prompt, as a problem's number could not."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        return True
    return not value.strip().isdigit() if isinstance(value, str) else chat.turns_in(value) is not None


def _prompt(sample: RowSample, source: Source, ours: bool) -> tuple[Column, set[str | None]]:
    if source.prompt:
        column = sample.named(source.prompt)
        return column, {column.key}
    found = list(sample.each((*names.PROMPT, "question.stem")))
    worded = [column for column in found if any(map(_is_wording, sample.values(column)))]
    worded = worded or [column for column in found if not sample.values(column)]
    if not worded:
        raise UnclearColumn("prompt", "cannot tell which column holds the prompt")
    best = worded[0]
    if ours or any(map(chat.turns_in, sample.values(best))):
        return best, {best.key}
    by_name = {names.folded(column.label): column for column in worded}
    name = names.folded(best.label)
    if name == "instruction" and (given := sample.find("input")):
        return _joined(best, given, "\n\n"), {best.key, given.key}
    other = by_name.get("problem") or by_name.get("question")
    if name == "prompt" and other and len(_texts(sample, best)) == 1 < len(_texts(sample, other)):
        # The same in every row: an instruction for the problem beside it.
        return _joined(best, other, "\n\n"), {best.key, other.key}
    if name == "problem" and (other := by_name.get("question")) and not _agree(sample, best, other):
        raise UnclearColumn(
            "prompt", f"{best.label} and {other.label} differ, and either could be the prompt"
        )
    context = sample.first(names.CONTEXT)
    if context and all(isinstance(value, str) for value in sample.values(context)):
        if not sample.values(context) and name != "question":
            return best, {best.key}
        glue = " " if names.folded(context.label) == "body" else "\n\n"
        return _joined(context, best, glue), {context.key, best.key}
    if name == "problem" and (other := by_name.get("question")):
        return Column(best.label, lambda row: best.get(row) or other.get(row), best.key), {best.key}
    return best, {best.key}


def _texts(sample: RowSample, column: Column) -> set[str]:
    return set(map(spelling, sample.values(column)))


def _agree(sample: RowSample, one: Column, other: Column) -> bool:
    pairs = [(spelling(one.get(row)).strip(), spelling(other.get(row)).strip()) for row in sample.rows]
    return 2 * sum(second in first or not first for first, second in pairs) > len(pairs)


def _joined(first: Column, second: Column, glue: str) -> Column:
    def get(row: Row) -> str:
        opening, closing = spelling(first.get(row)), spelling(second.get(row))
        if opening.strip() in closing:
            return closing
        return opening.rstrip() + glue + closing.lstrip(" ") if closing else opening

    return Column(f"{first.label} + {second.label}", get)


def _system(sample: RowSample, prompt: Column) -> Column | None:
    # Beside plain text, a column named just `system` may be about anything.
    is_chat = any(map(chat.turns_in, sample.values(prompt)))
    return sample.first(names.SYSTEM if is_chat else names.SYSTEM[:1])


def _tests(sample: RowSample, published: Published) -> tuple[Column, ...]:
    if own := tuple(sample.each(published.tests)):
        return own
    if (declared := sample.first(names.DECLARED_GOLD)) and sample.values(declared):
        return ()
    columns = [
        column
        for column in sample.each(names.TESTS)
        if any(code.gold_from_tests([value], {}) is not None for value in sample.values(column))
    ]
    return tuple(columns)


def _gold(
    sample: RowSample, source: Source, prompt: Column, tests: Sequence[Column]
) -> tuple[Column | None, GoldKind]:
    if source.gold:
        column = sample.named(source.gold)
        return column, _kind_of_answers(sample, column)
    if tests:
        # Beside tests, an answer is a program. It is the gold only in a pool that mixes code with other rows.
        tests = [*tests, *sample.each(names.TESTS)]
        untested = [row for row in sample.rows if not any(column.get(row) for column in tests)]
        sample = RowSample(untested)
    answers = [column for column in sample.each(names.GOLD) if not _is_flag(sample, column)]
    if filled := next(filter(sample.values, answers), None):
        return filled, _kind_of_answers(sample, filled)
    for column in () if tests else sample.each(names.SOLUTION):
        is_reply = names.folded(column.label) != "a" or names.folded(prompt.label) == "q"
        if is_reply and (kind := _kind_of_solutions(sample.values(column))):
            return column, kind
    return answers[0] if answers else None, "answer"


def _is_flag(sample: RowSample, column: Column) -> bool:
    """Whether `correct` says if some response was right, rather than what is right."""
    values = {spelling(value).lower() for value in sample.values(column)}
    return names.folded(column.label) == "correct" and bool(values) and values <= {"true", "false"}


def _kind_of_answers(sample: RowSample, column: Column) -> GoldKind:
    name = names.folded(column.label.rpartition(".")[2])
    if name in names.SOLUTION and _kind_of_solutions(sample.values(column)) == "solution":
        return "solution"
    if name in ("answers", "goldenanswers", "targets") or "." in column.label:
        return "alternatives"
    return "parts" if name == "finalanswer" else "answer"


def _kind_of_solutions(values: Sequence[Any]) -> GoldKind | None:
    """Whether these are bare answers or solutions that mark one. None if they are neither."""
    texts = [golds.bare(value[:1] if isinstance(value, list) else value) for value in values]
    short = sum(len(text) <= 80 and "\n" not in text and len(text.split()) <= 12 for text in texts)
    marked = sum(golds.marked(text, stated=True) is not None for text in texts)
    if marked and 2 * marked >= len(texts):
        return "solution"
    if 5 * short > 4 * len(texts):
        return "answer"
    return "solution" if 5 * marked >= len(texts) > 0 else None


def _replies(sample: RowSample, prompt: Column) -> list[Any]:
    conversations = filter(None, map(chat.turns_in, sample.values(prompt)))
    return [reply for turns in conversations if (reply := chat.conversation(turns).reply)]


def _id(sample: RowSample, published: Published) -> Column | None:
    if column := sample.first((*names.ID, *published.id)):
        return column
    for column in sample.each(names.INDEX):
        if (texts := _texts(sample, column)) and not any(text.replace(".", "").isdigit() for text in texts):
            return column
    return None
