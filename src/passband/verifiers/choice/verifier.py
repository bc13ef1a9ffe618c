"""The `choice` verifier: a letter, `B) text`, or the option's own text."""

import re
from collections.abc import Mapping

from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict, question_of
from passband.verifiers.answers import prose
from passband.verifiers.answers.asides import before_new_question, without_unmeant
from passband.verifiers.answers.final import NOTHING, read
from passband.verifiers.answers.hedges import HEDGE
from passband.verifiers.answers.sentences import stated_values
from passband.verifiers.base import UNFINISHED
from passband.verifiers.choice.options import LETTER, letter_of, options_in, undressed
from passband.verifiers.golds import alternatives
from passband.verifiers.math.notation.chinese import in_english, is_chinese
from passband.verifiers.math.notation.compare import equivalent
from passband.verifiers.math.notation.parsing import parse
from passband.verifiers.math.work import shortfall
from passband.verifiers.reasoning import after_reasoning

_MAX_ANSWERS = 4
_STEPS_PER_OPTION = 1000
"""The calculator's budget for comparing an answer with one option. Set by judgement."""
_LABELLED = re.compile(
    r"(?:[Oo]ption |[Cc]hoice )?(?:\(([A-Za-z])\)[:.,]?|([A-Za-z])\)|([A-Z])(?:[.:,]| -|(?= \()) )\s*(.+)",
    re.DOTALL,
)
_CHINESE_EDGE = re.compile("(?<=[A-Z])(?=[一-鿿])|(?<=[一-鿿])(?=[A-Z])")
# "A" and "I" are also words, so they count only where no word follows, or a word that an article cannot precede.
_MENTION = re.compile(
    r"(?<![\w'’\-^°=])(?:\(([A-Za-z])\)|([B-HJ-Z])(?![\w'’\-(]| ?=)"
    r"|([AI])(?![\w'’\-(]| ?=| (?!(?:is|or|and|because|since|as)\b)[a-z\d]))"
)
_MORE_LETTERS = re.compile(
    r"(?i:\b(?:or|and|maybe|perhaps|possibly|(?:also|could|might|may) be)\W+(?:option )?)[A-Z]\b"
    r"|^\W*[A-Z]\b(?! [a-z])|\b[A-Z]\)"
)
_EXPLANATION = re.compile(r"\b(?:because|since|as it|which|while|whereas|rather than|and not|not)\b")
_CHOOSES = re.compile(
    r"\b(?:option|choice|choose|pick|select|with|is|be|it's|answer|therefore|thus|so|hence)\W+[a-z]\b"
    r"|\b[a-z]\W*(?: option)? is (?:the )?(?:correct|right|best|answer)"
)
_RIGHT_OPTION = re.compile(r"(?<=he )(?:right|correct|best) (?:option|choice)(?= is\b)")
_ONLY_ONE = re.compile(r"\bonly (?:option )?\(?([A-Z])\)? is correct\W*$")
_CONCLUSION = re.compile(
    r"\b(?i:so|therefore|thus|hence|leaves|leaving)\W+(?:it(?:['’]s| is| must be) )?(?:option )?\(?([A-Z])[).!]*$"
)
_TICK = re.compile("[✅✓✔☑]\ufe0f?")
_CROSSED_OPTION = re.compile(r"^(?=[^\w\n]{0,9}[A-Z]\b(?! [a-z]))(?=.*[❌✗✘])[^\n✅✓✔☑]*+$", re.MULTILINE)
_OTHER_OPTIONS = re.compile(
    r"\n[^\w\n]{0,9}(?:why (?:not|the other|are the other)"
    r"|(?:the )?(?:other|remaining|incorrect|wrong) (?:option|choice|answer)s|the others)",
    re.IGNORECASE,
)
_CHOOSES_LATER = re.compile(
    r"nswer(?: is|\W*:)|\\boxed|<answer>|\b(?:Therefore|Thus|So|Hence|Actually|Wait)\b"
)
_SECOND_CHOICE = re.compile(r"^(?:but|however)\b|\b(?:think|right|correct|best|answer|instead)\b")
_REJECTS = re.compile(
    r"\b(?:not|incorrect|wrong|false|fails?|eliminat\w+|rule[sd]? out|cannot|except)\b|n't\b"
)


def _plain(text: str) -> str:
    return (
        undressed(in_english(text) if is_chinese(text) else text).lower().strip(" .\"'").removeprefix("the ")
    )


def _by_text(answer: str, options: Mapping[str, str]) -> set[str]:
    if not (wanted := _plain(answer)):  # An option may be all markup, such as **.
        return {letter for letter, text in options.items() if text.strip() == answer.strip() != ""}
    if named := {letter for letter, text in options.items() if _plain(text) == wanted}:
        exact = {letter for letter in named if options[letter].strip(" .") == answer.strip(" .")}
        return exact or named
    if len(answer) > 100 or parse(answer).kind == "text":
        return set()
    return {
        letter
        for letter, text in list(options.items())[:10]
        if len(text) < 100 and equivalent(answer, text, fuel=_STEPS_PER_OPTION)
    }


def _chosen(answer: str, options: Mapping[str, str], *, marked: bool) -> set[str]:
    """The letters that one answer picks."""
    text = undressed(_CHINESE_EDGE.sub(" ", answer[:1000]))
    letters = options.keys() or set("ABCDEFGHIJ")
    if (alone := LETTER.fullmatch(text)) and alone[1].upper() in letters:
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
    if only := _ONLY_ONE.search(text) or _CONCLUSION.search(text):
        text = f"option {only[1]}"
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


def _unworked(answers: list[str], option: str, question: str) -> str | None:
    """Why the values that pick an option fall short, as a copy of the question's formula does. A letter never does."""
    if not answers or parse(option).kind == "text" or any(_MENTION.search(each[:1000]) for each in answers):
        return None
    values = {value for each in answers for value in (each, *stated_values(each[:1000], "number", "")[:3])}
    faults = [shortfall(value, option, question) for value in sorted(values) if equivalent(value, option)]
    return faults[0] if faults and all(faults) else None


class ChoiceVerifier:
    def __init__(self, settings: Verifying) -> None:
        self.settings = settings

    def check(self, response: str, prompt: Prompt) -> Verdict:
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        question = question_of(prompt.prompt)
        options, text = options_in(question), without_unmeant(before_new_question(text, question), question)
        text = _RIGHT_OPTION.sub("answer", text)
        if not text.isascii() and _TICK.search(text) and not _TICK.search(question):
            text = _TICK.sub("", _CROSSED_OPTION.sub("", text))
        if (others := _OTHER_OPTIONS.search(text, 0, 8000)) and not _CHOOSES_LATER.search(text, others.end()):
            text = text[: others.start()]
        echoed = question if len(text) > len(question) else ""
        reading = read(text, "words", echoed, self.settings.answer_format, verbatim=True)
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
        golds = _gold_letters(prompt.gold, options)
        # Where two options have the same text, that text picks both, and either is right.
        if len({options.get(letter, letter) for letter in letters}) > 1 or (
            reading.why == "marked" and not all(picks)
        ):
            return Verdict("wrong", ", ".join(letters), "the response picks several options")
        if right := golds.intersection(letters):
            if fault := _unworked(answers, options.get(min(right), ""), question):
                return Verdict("wrong", answers[0][:200], fault)
            return Verdict("solved", min(right), "the option is the gold")
        return Verdict("wrong", letters[0], f"the gold is option {min(golds, default=None)}")

    @staticmethod
    def _unmarked(text: str, options: Mapping[str, str], picks: list[set[str]]) -> list[set[str]]:
        """A response may also open with its choice and explain it afterwards. Listing options picks them all."""
        lines = [undressed(line) for line in text.strip()[:8000].splitlines()[:200] if line.strip()]
        labels = [
            {(label[1] or label[2] or label[3]).upper()}
            for line in lines
            if (label := _LABELLED.fullmatch(line.lstrip("- ")))
        ]
        # A list of options runs in alphabetical order and in one style. A choice stands apart from it.
        is_bold = text.lstrip().startswith("**") and text.count("**") == 2
        stands_apart = is_bold or labels != sorted(labels, key=min)
        if (
            stands_apart
            and len(labels) > 1
            and _LABELLED.fullmatch(lines[0])
            and not _CHOOSES_LATER.search(text)
        ):
            return [_chosen(lines[0], options, marked=True)]
        if not lines or (len(labels) > 1 and _LABELLED.fullmatch(lines[-1].lstrip("- "))):
            return labels
        first = prose.split_sentences(lines[0] or "-")[0]
        if (
            (LETTER.fullmatch(first) or _LABELLED.fullmatch(lines[0]))
            and len(labels) < 2
            and not prose.reopens(text[len(first) :])
        ):
            opening = _chosen(first, options, marked=True)
            # An explanation may name other options' texts without choosing them.
            last = prose.split_sentences(lines[-1] or "-")[-1]
            chooses = (
                (not is_bold and _mentioned(last, options))
                or prose.concludes(last)
                or HEDGE.search(last.lower())
            )
            chooses = chooses or _SECOND_CHOICE.search(last.lower())
            return [opening, *picks] if chooses or last.count(" ") < 4 else [opening]
        if len(lines) == 1 and not any(picks):
            return [_by_text(lines[0], options)]
        return picks

    def objection(self, prompt: Prompt) -> str | None:
        options = options_in(question_of(prompt.prompt))
        letters = _gold_letters(prompt.gold, options)
        if not letters or (options and not letters <= options.keys()):
            return "the gold is not one of the options"
        return None


def _gold_letters(gold: str, options: Mapping[str, str]) -> set[str]:
    """The one option that the gold and its alternatives name, and any other with the same text."""
    letters = set(filter(None, (_gold_letter(each, options) for each in alternatives(gold))))
    if len(letters) != 1:
        return set()
    text = options.get(min(letters))
    return letters | {letter for letter in options if text and options[letter] == text}


def _gold_letter(gold: str, options: Mapping[str, str]) -> str | None:
    if letter := letter_of(gold.upper() if len(gold) == 1 else gold):
        return letter
    picked = _by_text(gold, options) or (
        _chosen(gold, options, marked=True) if _LABELLED.match(gold) else set()
    )
    return min(picked) if len(picked) == 1 else None
