"""The passages of a response that do not answer its question: what is struck out, supposed, or about a new one."""

import re
from itertools import islice

from passband.verifiers.answers import competing, prose
from passband.verifiers.answers.marks import find_marks

_ENDING_CHARACTERS = 400
_MAX_LABELS = 4

_STRUCK_OUT = re.compile(r"~~(?<![^\s*:(]~~)[^~\s](?:[^~\n]{0,200}[^~\s])?~~(?![\w\\])")
_UP_TO_CLAUSE = re.compile(r"(?s:.*)(?:[.?!;]\s+|\n(?=[A-Z*#-])|, and )")
_DENIAL = (
    r"(?:it|they|he|she|we|that|this|there) (?:(?:is|are|was|were|do|does|did|can)(?: ?not|n?['’]t))"
    r"(?: the case| so)?(?:[.,;]|$)"
)
# A "but" that goes on to check the answer, or speaks to the reader, leaves the answer standing.
_CONTRAST = re.compile(
    rf"(?:(?P<stop>\.)|[,;])?\s+(?:(?:[Bb]ut|[Hh]owever|(?:al)?though|which),? (?P<denial>{_DENIAL})"
    r"|(?:[Bb]ut|[Hh]owever),? (?!let|please|feel|if you|only|note|keep|remember|(?:just )?to |I(?:'m| am)"
    r"|(?:I|we)[\w' ]{1,12} (?:check|verify|confirm|double)))"
)
_BELIEVED = re.compile(
    r"\b(?:(?:one|you|we|some(?:one)?) (?:might|may|could) (?:\w+ly )?(?:think|expect|guess|say|assume|believe)"
    r"|tempt(?:ing|ed) to|at first glance|naively|some say|(?:i|we) (?:\w+ )?(?:thought|guessed)"
    r"|(?:(?:at first|initially|originally),? (?:i|we)|(?:i|we) (?:first|initially|originally)) (?:got|answered))\b"
)
_CUE_HINT = re.compile("ould|'d be|if |without|had |unless|might|may |tempt|first|naive|say|ought|uess|ally")
_WOULD = re.compile(r"(?P<of_the_answer>\b(?:answer|it|that|this)(?: would|'d) be\b)|\b[wc]ould\b")
_CONDITION = re.compile(r"\b(?:if|without|had|unless)\b")
_UNREAL = re.compile(r"\bif (?!there)[^,.]*\b(?:were|had (?:been|\w+ed))\b")
_SETS_ASIDE = re.compile(
    r"(?:\. |\b(?:so|therefore|thus|hence|answer is)\b)[^.]*\d|\\boxed"
    r"|^(?:that|this|it) is ?n[o']t\b|\bcount[\w ]* twice|(?:over|double.)count|\bforgot"
)
_SUPPOSED = re.compile(
    r"(?:[Aa] common (?:mistake|error) is to answer|(?:[Ss]uppose|[Aa]ssume) (?:that )?the answer is"
    r"|\b(?:[Tt]he|[Aa]n?) (?:wrong|incorrect) answer (?:is|would be)|answer is(?= \S+ only if )"
    r"|(?:answer|\b[Ii]t) would have been(?= \S+ (?:if|without|had) )"
    r"|answer would be(?= \S+ (?:only )?if [^,.]*\b(?:were|had)\b)) [$\\(]*(?:boxed|[-\dA-J])"
    r"(?:[^.;,\n]|[.,](?=\d))*"
)
_SUPPOSED_HINTS = ("wer wou", "to answ", "e the answ", "t the answ", "g answ", "incorrect answ", "only if")
_ASKS_TO_SUPPOSE = re.compile(r"\b(?:would|without|instead|wrong\w*|incorrect\w*|mistake\w*|false)\b")

_LABELS = ("Q", "Problem", "Exercise", "Human", "User", "问题", "题目")
_LABEL = re.compile(rf"(?:Question|{'|'.join(_LABELS)})(?P<number> ?\d{{1,3}})?\**[:：\]]\**\s*")
_BEFORE_LABEL = re.compile(r"(?:^|(?<=[.$}\]>。]) ?)[#*\[ ]{0,8}\Z", re.MULTILINE)
_POSES = re.compile(
    r"[?？求]|^(?:human|user)|\b(?:find|solve|compute|calculate|evaluate|simplify|determine|write|prove|what|how)\b"
    r"|\n\W*(?:a|answer|solution)\W*:"
)
_BARE_ANSWER = re.compile(r"[\W_]*(?:\d|\\[a-z]|[A-J]\b(?! [a-z])|[Yy]es\b|[Nn]o\W*$|[a-z] ?=)")
_TERM = re.compile(r"\d+|[a-z]+|[一-鿿]")
_REFERS_BACK = re.compile(
    r"\b(?:answer|sure|correct|again|instead|same question)\b|^\W*\w+ (?:it|that|this)\b"
)


def without_unmeant(text: str, prompt: str) -> str:
    """Without what is struck out, and without an outcome that the response imagines only to set it aside.

    A prompt may itself ask what would have been, or for someone's wrong answer.
    """
    if "~" in text:
        text = _STRUCK_OUT.sub("", text)
    ending = text[-_ENDING_CHARACTERS:]
    # The patterns are slow, and so are tried only on a text that holds one of their words.
    if _may_contrast(ending) and _CUE_HINT.search(ending.lower()):
        ending = _without_contrasted(ending)
    hinted = "answ" in ending and any(map(ending.__contains__, _SUPPOSED_HINTS))
    if (hinted or "would have been" in ending) and not _ASKS_TO_SUPPOSE.search(prompt[-2000:].lower()):
        ending = _SUPPOSED.sub("", ending)
    return text[:-_ENDING_CHARACTERS] + ending


def _may_contrast(text: str) -> bool:
    return (
        " but" in text
        or ("B" in text and "But" in text)
        or ("v" in text and "owev" in text)
        or "though" in text
        or ("which" in text and ("which th" in text or "which it" in text))
    )


def _without_contrasted(text: str) -> str:
    """Drops each "It would be 12 if ..." or "One might think ..." that a "but" goes on to set aside."""
    kept: list[str] = []
    done = 0
    for contrast in _CONTRAST.finditer(text):
        earlier = _UP_TO_CLAUSE.match(text, done, contrast.start())
        start = earlier.end() if earlier else done
        clause = text[start : contrast.start()].lower()
        would, conditional = _WOULD.search(clause), _CONDITION.search(clause)
        # "Would" is mostly polite, and "but" mostly adds a remark. It takes more to show that a value is not meant.
        if contrast["denial"] or _SETS_ASIDE.search(text[contrast.end() :].lower()):
            unreal = would and (conditional or (would["of_the_answer"] and not contrast["stop"]))
        else:
            unreal = would and _UNREAL.search(clause)
        cue = (would if unreal else None) or _BELIEVED.search(clause)
        # In "The answer is 12, which would be 24 if ..., but ...", the 12 stands.
        if cue and _declares(text[start : start + cue.start()]):
            start += cue.start()
        if cue or (conditional and contrast["denial"]):
            kept += text[done:start], "Yet "
            done = contrast.start("denial") if contrast["denial"] else contrast.end()
    return "".join(kept) + text[done:]


def _declares(text: str) -> bool:
    return bool(find_marks(text, "any") or prose.statements(text, 1))


def before_new_question(text: str, prompt: str) -> str:
    """A base model may answer, and then set itself another question. Only the first answer can count.

    So nothing is gained by guessing again under a label. A label that restates the prompt, or asks about the
    answer, begins no new question.
    """
    places = [text.find(word) for word in _LABELS if word[0] in text]
    if max(places, default=-1) < 0:
        return text
    for label in islice(_LABEL.finditer(text, min(place for place in places if place >= 0)), _MAX_LABELS):
        if not (opening := _BEFORE_LABEL.search(text, max(0, label.start() - 9), label.start())):
            continue
        head = text[: opening.start()]
        question = text[label.end() : label.end() + 500].partition("\n")[0].lower()
        if _has_answered(head):
            if _REFERS_BACK.search(question) or competing.HEDGE.search(question):
                break
            # Q may name a point, and "Problem:" may point out a flaw.
            poses = _POSES.search(text[label.start() : label.end() + 500].lower())
            if label.end() + len(question) >= len(text) or (poses and _is_new(question, prompt, head)):
                return head
        elif label["number"]:
            break  # The response goes through the numbered parts of its own question.
        elif _brings_own_facts(question, prompt, head):
            return head
    return text


def _has_answered(text: str) -> bool:
    if _declares(text):
        return True
    sentences = prose.last_sentences(text.strip(), 300)
    if not sentences or not prose.may_conclude(sentences[-1], "") or prose.is_cut_off(text):
        return False
    is_bare = len(sentences) == 1 and sentences[0].count(" ") < 3 and _BARE_ANSWER.match(sentences[0])
    return bool(is_bare) or prose.concludes(sentences[-1])


def _brings_own_facts(question: str, prompt: str, head: str) -> bool:
    """After a plain "She has 13.", which might be a step, a question is new only with numbers and words of its own."""
    ending = head[-100:].strip().rpartition("\n")[2].lower()
    terms = set(_TERM.findall(question))
    unseen = terms - set(_TERM.findall(f"{prompt} {head[-2000:]}".lower()))
    has_ended = ending.endswith(".") and (any(map(str.isdigit, ending)) or prose.retracts(ending))
    return has_ended and any(map(str.isdigit, unseen)) and 2 * len(unseen) > len(terms) > 5


def _is_new(question: str, prompt: str, head: str) -> bool:
    terms = set(_TERM.findall(question))
    if len(terms) < 3 or question in head.lower() or prose.CORRECTION.search(question):
        return False
    unseen = terms - set(_TERM.findall(prompt.lower()))
    return any(map(str.isdigit, unseen)) or 3 * len(unseen) > len(terms)
