"""The passages of a response that are not its answer. Leaving one out gives a guesser nothing: one answer is scored."""

import re

from passband.verifiers.answers import prose

_ENDING_CHARACTERS = 400
"""How far from its end a response is searched for suppositions and checks. Set by judgement."""

_STRUCK_OUT = re.compile(r"~~(?<![^\s*:(]~~)[^~\s](?:[^~\n]{0,200}[^~\s])?~~(?![\w\\])")
_CLAUSE = re.compile(r"(?<=[.?!;]\s)|(?<=\n)(?=[A-Z*#-])|(?<=\s)(?=(?:but|however|which)\b)")
_CONTRAST = re.compile(
    r"(?:but|however|which),? (?P<denial>(?:it|they|he|she|we|that|this) (?:is|are|was|do|does|did|can)"
    r"(?: ?not|n?['’]t)[.,;])?"
)
_IMAGINED = re.compile(
    r"\b(?:might|may) (?:think|expect|guess)|tempting to|at first|initially|naively|\bif .*\bwere\b"
)
_DISOWNED = re.compile(
    r"common (?:mistake|error) is|(?:suppose|assume) (?:that )?the answer|(?:wrong|incorrect) answer (?:is|would)"
    r"|answer is \S+ only if|would have been \S+ (?:if|without)|answer would be \S+ if .*\bwere\b"
)
_HINTS = (
    " but",
    "But",
    "owever",
    "which th",
    "which it",
    "would",
    "the answ",
    "g answ",
    "to answ",
    "only if",
)
_TRIGGERS = (
    *("might ", "may ", "tempting to", "at first", "initially", "naively", "common "),
    *("e the answer", "that the answer", "wrong answer", "incorrect answer", "would have been", "only if"),
)
_DENIAL_END = re.compile(r"t[.,;](?:(?<=not.)|(?<=['’]t.))")
_ASKS_TO_SUPPOSE = re.compile(r"\b(?:would|without|instead|wrong\w*|incorrect\w*|mistake\w*|false)\b")

_OTHER_CASE = re.compile(
    r"\W*(?:note\W+(?:that )?)?if (?:you(?:'d)? (?:want|like|wish)|(?!we\b|i\b).*\bwould\b)"
)

_LABELS = ("Q", "Problem", "Exercise", "Human", "User", "问题", "题目")
_LABEL = re.compile(rf"(?:Question|{'|'.join(_LABELS)})(?: ?\d{{1,3}})?\**[:：\]]\**\s*(.{{0,500}})")
_POSES = re.compile(r"[?？求]|\b(?:find|solve|compute|calculate|evaluate|simplify|determine|write|prove)\b")
_REFERS_BACK = re.compile(r"\b(?:answer|sure|correct|again|instead)\b|^\W*\w+ (?:is )?(?:it|that|this)\b")

_CHECK = re.compile(
    r"(?:^|(?<=[.!] ))[^\w\n]{0,6}(?:(?:let me|let's|we can|you can|to|as a|quick|sanity|double)[ -]){0,3}"
    r"(?:check|verif|confirm|note:|(?P<why>explanation|reasoning|why|here(?:'s|’s| is) (?:why|how)|this is because))",
    re.MULTILINE,
)
_CHECK_HINTS = ("heck", "erif", "onfirm", "ote:", "planation", "easoning", "hy", "s how", "is because")


def without_unmeant(text: str, prompt: str) -> str:
    """Without what is struck out, and without a closing clause that names a value only to set it aside."""
    if "~" in text:
        text = _STRUCK_OUT.sub("", text)
    ending = text[-_ENDING_CHARACTERS:]
    if not (any(map(ending.__contains__, _HINTS)) and _may_set_aside(ending.lower())):
        return text
    kept, clauses = [], _CLAUSE.split(ending)
    for clause, following in zip(clauses, [*clauses[1:], ""], strict=True):
        lower, contrast = clause.lower(), _CONTRAST.match(following.lower())
        imagined = contrast and (_IMAGINED.search(lower) or (contrast["denial"] and "if " in lower))
        if not imagined and (not _DISOWNED.search(lower) or _ASKS_TO_SUPPOSE.search(prompt[-2000:].lower())):
            kept.append(clause)
    return text[:-_ENDING_CHARACTERS] + "".join(kept)


def _may_set_aside(lower: str) -> bool:
    """Every clause that is left out passes this test, which is much quicker than splitting into clauses."""
    if "if " in lower and ("were" in lower or _DENIAL_END.search(lower)):
        return True
    return any(map(lower.__contains__, _TRIGGERS))


def before_other_case(text: str) -> str:
    """Without a last sentence on what the answer would be in another case, if an answer has been given before it."""
    ending = text[-_ENDING_CHARACTERS:]
    if not ("would" in ending or "f you" in ending):
        return text
    answers = [place for word in ("\\boxed", "nswer") if (place := ending.find(word)) >= 0]
    if not answers or "if " not in ending[min(answers) :].lower():
        return text
    last = prose.last_sentences(text, _ENDING_CHARACTERS)[-1]
    head, found, _ = text.rpartition(last)
    answered = max(head.rfind("\\boxed"), head.rfind("nswer is"), head.rfind("nswer:"))
    if not found or answered < 0 or not _OTHER_CASE.match(last.lower()):
        return text
    since = text[answered:].lower()
    return text if len(since) > _ENDING_CHARACTERS or prose.CORRECTION.search(since) else head


def before_new_question(text: str, prompt: str) -> str:
    """A base model may answer, and then set itself another question under a label such as `Question:`."""
    places = [place for word in _LABELS if word[0] in text and (place := text.find(word)) >= 0]
    if not places or not (label := _LABEL.search(text, min(places))):
        return text
    head, question = text[: label.start()].rstrip("#*[ "), label[1].lower()
    has_answered = (any(map(str.isdigit, head[-200:])) or len(head.strip()) == 1 or "nswer" in head) and (
        head.endswith(("\n", ".", "$", "}", ">", "。")) and not prose.is_cut_off(head)
    )
    is_new = question[:40] not in f"{prompt} {head}".lower() and not _REFERS_BACK.search(question)
    poses = _POSES.search(question) or label.end() == len(text) or label[0].startswith(("Human", "User"))
    return head if has_answered and is_new and poses else text


def before_remarks(text: str) -> str:
    """Without a closing check, or the explanation of an opening sentence, unless it leads to a new conclusion."""
    ends = text[:_ENDING_CHARACTERS] + text[_ENDING_CHARACTERS:][-_ENDING_CHARACTERS:]
    if not any(map(ends.__contains__, _CHECK_HINTS)):
        return text
    lower = (
        text.lower()
        if text.isascii()
        else text.encode("ascii", "replace").decode().lower().replace("?s", "'s")
    )
    remark = _CHECK.search(lower, 1, _ENDING_CHARACTERS)
    if not (remark and remark["why"] and len(prose.split_sentences(text[: remark.start()])) == 1):
        remark = _CHECK.search(lower, max(1, len(text) - _ENDING_CHARACTERS))
    if not remark or prose.CORRECTION.search(lower, remark.start()):
        return text
    last = prose.last_sentences(text, 200)[-1]
    is_result = prose.concludes(last) and any(map(str.isdigit, last))
    return text if is_result else text[: remark.start()].rstrip()
