"""The `choice` verifier: a letter, `B) text`, or the option's own text."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from string import ascii_uppercase

from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict, question_of
from passband.verifiers.base import UNFINISHED
from passband.verifiers.finding import prose
from passband.verifiers.finding.reading import NOTHING, read
from passband.verifiers.finding.sentences import stated_values
from passband.verifiers.marks import after_reasoning
from passband.verifiers.notation.compare import equivalent
from passband.verifiers.notation.parsing import parse

USUAL_LETTERS = frozenset("ABCDE")
"""The golds that are read as an option's letter even where no options can be seen."""

_MAX_ANSWERS = 4
_FUEL_PER_OPTION = 1000
_DRESSING = re.compile(r"\\(?:text\w{0,2}|math\w\w|mbox|boxed|q?quad)\b|\\[ ,;()\[\]]|[{}$*`~]")
_LETTER = re.compile(r"(?:option |choice )?[(\[]?([A-Z])[)\].]{0,2}", re.IGNORECASE)
_LABELLED = re.compile(
    r"(?:[Oo]ption |[Cc]hoice )?(?:\(([A-Za-z])\)[:.,]?|([A-Za-z])\)|([A-Z])(?:[.:,]| -|(?= \()) )\s*(.+)",
    re.DOTALL,
)
_LINE_OPTION = re.compile(r"^[ \t]*(?:\(?([A-Z])\)|([A-Z])[.:] )", re.MULTILINE)
_INLINE_OPTION = re.compile(r"(?<![\w(|])\(?([A-Z])\)|(?<=\s)([A-Z])\. ")
_DRESSED_LABEL = re.compile(r"\\\w+\s*\{\s*(\([A-Z]\))[\\ ]*\}")
_SPACING = re.compile(r"\\q?quad|\\[ ,;]|[$~]")
# "A" and "I" are also words, so they count only where no word follows, or a word that an article cannot precede.
_MENTION = re.compile(
    r"(?<![\w'’\-^°=])(?:\(([A-Za-z])\)|([B-HJ-Z])(?![\w'’\-(]| ?=)"
    r"|([AI])(?![\w'’\-(]| ?=| (?!(?:is|or|and|because|since|as)\b)[a-z\d]))"
)
_MORE_LETTERS = re.compile(
    r"(?i:\b(?:or|and|maybe|perhaps)\W+(?:option )?)[A-Z]\b|^\W*[A-Z]\b(?! [a-z])|\b[A-Z]\)"
)
_EXPLANATION = re.compile(r"\b(?:because|since|as it|which|while|whereas|rather than|and not|not)\b")
_CHOOSES = re.compile(
    r"\b(?:option|choice|choose|pick|select|with|is|be|it's|answer|therefore|thus|so|hence)\W+[a-z]\b"
    r"|\b[a-z]\W* is (?:the )?(?:correct|right|best|answer)"
)
_REJECTS = re.compile(
    r"\b(?:not|incorrect|wrong|false|fails?|eliminat\w+|rule[sd]? out|cannot|except)\b|n't\b"
)


def _undressed(text: str) -> str:
    return " ".join(_DRESSING.sub(" ", text).split()).replace("( ", "(").replace(" )", ")").replace(" .", ".")


def letter_of(gold: str) -> str | None:
    r"""`B`, `(B)` and `\text{(B)}` are B. A small letter is a variable unless it has brackets."""
    if len(gold) > 30 or not (match := _LETTER.fullmatch(text := _undressed(gold))):
        return None
    return match[1].upper() if match[1].isupper() or ")" in text else None


def _longest_run(labels: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    """A, B, C in order. Of equal runs the last is taken, since worked examples come first."""
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        letter = label[label.lastindex or 0]
        if letter == "A":
            runs.append([label])
        elif runs and letter == ascii_uppercase[len(runs[-1]) % 26]:
            runs[-1].append(label)
    return max(reversed(runs), key=len, default=[])


@lru_cache(maxsize=256)
def _options(question: str) -> Mapping[str, str]:
    text = _DRESSED_LABEL.sub(r" \1 ", question)
    # Labels that start lines are surer than those within one, which may be P(A) or "both (A) and (B)".
    if len(run := _longest_run(_LINE_OPTION.finditer(text))) < 2:
        run = _longest_run(_INLINE_OPTION.finditer(text := _SPACING.sub(" ", text)))
    ends = [label.start() for label in run[1:]] + [len(text)]
    found = (
        text[label.end() : end].strip().partition("\n\n")[0] for label, end in zip(run, ends, strict=False)
    )
    return (
        dict(zip(ascii_uppercase, (each.strip(" ,;") for each in found), strict=False))
        if len(run) > 1
        else {}
    )


def options_in(question: str) -> Mapping[str, str]:
    """Each option's text by its letter; empty if the question lists none."""
    return _options(question[-8000:]) if "B" in question else {}


def value_chosen(answer: str, question: str) -> str | None:
    """For a gold that is a value: the value that `(B) 12` gives, or that `B` has in the question."""
    if len(answer) > 200 or not any(letter in answer for letter in USUAL_LETTERS):
        return None
    options = options_in(question)
    if letter := letter_of(answer):
        return options.get(letter)
    label = re.match(r"(?:\\\w+\s*\{\s*)?\(?([A-E])\)(?:\s*\})?(?:\\?[ ,;:])*(.+)", answer)
    if not label:
        return None
    value = label[2].removeprefix("}")
    return value if label[1] not in options or equivalent(value, options[label[1]]) else None


def _plain(text: str) -> str:
    return _undressed(text).lower().strip(" .\"'").removeprefix("the ")


def _by_text(answer: str, options: Mapping[str, str]) -> set[str]:
    wanted = _plain(answer)
    if named := {letter for letter, text in options.items() if _plain(text) == wanted}:
        exact = {letter for letter in named if options[letter].strip(" .") == answer.strip(" .")}
        return exact or named
    if len(answer) > 100 or parse(answer).kind == "text":
        return set()
    return {
        letter
        for letter, text in list(options.items())[:10]
        if len(text) < 100 and equivalent(answer, text, fuel=_FUEL_PER_OPTION)
    }


def _chosen(answer: str, options: Mapping[str, str], *, marked: bool) -> set[str]:
    """The letters that one answer picks."""
    text = _undressed(answer[:1000])
    letters = options.keys() or set("ABCDEFGHIJ")
    if (alone := _LETTER.fullmatch(text)) and alone[1].upper() in letters:
        return {alone[1].upper()}
    if named := _by_text(answer, options):
        return named
    if (label := _LABELLED.fullmatch(text)) and (
        letter := (label[1] or label[2] or label[3]).upper()
    ) in letters:
        named = _by_text(label[4].strip("()."), options) | _by_text(label[4], options)
        if letter in named:
            return {letter}
        if label[4].startswith("is ") and _REJECTS.match(label[4][3:]):
            return set()
        return {letter} | named | (_mentioned(label[4], options) if _MORE_LETTERS.search(label[4]) else set())
    mentioned = _mentioned(text, options)
    clause = _EXPLANATION.split(text.lower(), 1)[0] if not text.lower().startswith("not") else text.lower()
    if mentioned:
        return mentioned if not _REJECTS.search(clause) and (marked or _CHOOSES.search(clause)) else set()
    if _REJECTS.search(text.lower()):
        return set()
    if values := stated_values(answer[:1000], "number", ""):
        picks = [_by_text(value, options) or {"?"} for value in values[:3]]
        if picks != [{"?"}] * len(picks):
            return set().union(*picks)
    quoted = {
        letter: plain
        for letter, option in options.items()
        if re.search("[a-z]{3}", plain := _plain(option))
        and re.search(rf"(?<!\w){re.escape(plain)}(?!\w)", text.lower())
    }
    return {
        letter
        for letter, plain in quoted.items()
        if not any(plain != other and plain in other for other in quoted.values())
    }


def _mentioned(text: str, options: Mapping[str, str]) -> set[str]:
    """The letters named before any explanation begins. An option's own text may hold letters too."""
    for option in options.values():
        if len(option) > 3:
            text = text.replace(option, " ")
    parts = _EXPLANATION.split(text, 1)
    found = {(a or b or c).upper() for a, b, c in _MENTION.findall(parts[0])} & set(options or "ABCDEFGHIJ")
    if (
        not found
        and len(parts) > 1
        and (late := re.search(r"(?:option|choice) \(?([A-Z])\b", parts[1]))
        and "not" not in text
    ):
        return {late[1]}
    return found


class Choice:
    def __init__(self, settings: Verifying) -> None:
        self.settings = settings

    def check(self, response: str, prompt: Prompt) -> Verdict:
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        question = question_of(prompt.prompt)
        options = options_in(question)
        reading = read(
            text, "words", question if len(text) > len(question) else "", self.settings.answer_format
        )
        answers = list(dict.fromkeys(reading.answers))
        if len(answers) > _MAX_ANSWERS:
            return Verdict("wrong", answers[0][:200], "the response picks several options")
        picks = [_chosen(answer, options, marked=reading.why != "concluding") for answer in answers]
        if reading.why in ("concluding", "opening", NOTHING.why):
            picks = self._unmarked(
                text.rpartition(question)[2] if len(question) > 20 else text, options, picks
            )
        letters = sorted(set().union(*picks))
        if not letters:
            if reading.why in ("marked", "stated"):
                return Verdict("wrong", reading.answers[0][:200], "the answer is none of the options")
            return Verdict(
                "no_answer", None, "the response picks no option" if reading.answers else reading.why
            )
        gold = _gold_letter(prompt.gold, options)
        # Where two options have the same text, that text picks both, and either is right.
        if len({options.get(letter, letter) for letter in letters}) > 1 or (
            reading.why == "marked" and not all(picks)
        ):
            return Verdict("wrong", ", ".join(letters), "the response picks several options")
        if gold in letters:
            return Verdict("solved", gold, "the option is the gold")
        return Verdict("wrong", letters[0], f"the gold is option {gold}")

    @staticmethod
    def _unmarked(text: str, options: Mapping[str, str], picks: list[set[str]]) -> list[set[str]]:
        """A response may also open with its choice and explain it afterwards. Listing options picks them all."""
        lines = [_undressed(line) for line in text.strip()[:8000].splitlines()[:200] if line.strip()]
        labels = [
            {(label[1] or label[2] or label[3]).upper()}
            for line in lines
            if (label := _LABELLED.fullmatch(line.lstrip("- ")))
        ]
        if not lines or (len(labels) > 1 and _LABELLED.fullmatch(lines[-1].lstrip("- "))):
            return labels
        first = prose.split_sentences(lines[0] or "-")[0]
        if (
            (_LETTER.fullmatch(first) or _LABELLED.fullmatch(lines[0]))
            and len(labels) < 2
            and not prose.CORRECTION.search(text[:8000].lower())
        ):
            opening = _chosen(first, options, marked=True)
            return [opening, *picks]
        if len(lines) == 1 and not any(picks):
            return [_by_text(lines[0], options)]
        return picks

    def objection(self, prompt: Prompt) -> str | None:
        options = options_in(question_of(prompt.prompt))
        letter = _gold_letter(prompt.gold, options)
        if letter is None or (options and letter not in options):
            return "the gold is not one of the options"
        return None


def _gold_letter(gold: str, options: Mapping[str, str]) -> str | None:
    if letter := letter_of(gold.upper() if len(gold) == 1 else gold):
        return letter
    picked = _by_text(gold, options) or (
        _chosen(gold, options, marked=True) if _LABELLED.match(gold) else set()
    )
    return min(picked) if len(picked) == 1 else None
