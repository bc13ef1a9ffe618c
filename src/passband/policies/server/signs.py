"""What a server that has gone bad gives, and when there is too much of it for chance. No I/O and no clock."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from passband.types import PolicyInput, Rollout

_REPEATED_UNIT = re.compile(r"(.{1,16}?)\1\1\1", re.DOTALL)
_OVERFLOW = "!" * 32
"""Logits that are NaN give token 0, which in most vocabularies is this."""
_SCRIPT = re.compile(
    r"(?P<cyrillic>[\u0400-\u04ff])|(?P<hebrew>[\u0590-\u05ff])|(?P<arabic>[\u0600-\u06ff])"
    r"|(?P<indic>[\u0900-\u0dff])|(?P<thai>[\u0e00-\u0e7f])|(?P<han>[\u3040-\u30ff\u4e00-\u9fff]+)"
    r"|(?P<hangul>[\uac00-\ud7af])|(?P<broken>\ufffd)"
)
"""Latin and Greek are left out, since mathematics in any language has them."""
FEWEST_TOKENS = 4
"""A completion that is cut off within so many tokens, when far more were allowed, has hardly begun."""
# These two are judgements. With them the first sign of a kind that a policy has never shown is checked.
_FIRST_THRESHOLD = 6.0
_MISSED = 0.3
"""A bad server still gives some replies without the sign: greedy decoding on a GPU is not quite repeatable."""
# These three are judgements too. Only a server that keeps giving one text is sent so many probes.
FEWEST_EQUAL_PROBES, _MOST_EQUAL_PROBES = 16, 256
_FALSE_ALARM = 1e-4


def is_garbled(rollout: Rollout, limit: int | None, hides_reasoning: bool) -> bool:
    """Blank, nothing but one short piece over and over, or cut off at once. A policy may do these too."""
    text, tokens, truncated = rollout[:3]
    if not truncated and len(text) > 24 and text[4:7] not in text[5:24]:  # The usual case, decided quickly.
        return False
    head = text[:256].strip()
    if not head:
        return not (truncated and hides_reasoning)
    if truncated and tokens <= FEWEST_TOKENS and (limit is None or limit > 2 * FEWEST_TOKENS):
        return True
    unit = _REPEATED_UNIT.match(head)
    if unit and (whole := text.strip()).startswith(whole[len(unit[1]) :]):
        return True
    return truncated and text.endswith(_OVERFLOW)


def mixes_scripts(text: str) -> bool:
    """Tokens drawn at random from a vocabulary, as by damaged weights or caches, soon come from several scripts."""
    return not text.isascii() and len({found.lastgroup for found in _SCRIPT.finditer(text, 0, 256)}) > 1


def equal_probes_needed(texts: Counter[str]) -> int:
    """How many equal probes in a row show a greedy server, given the texts that it gave the probe when it sampled.

    Let the commonest text have come c times in m. With a uniform prior on the chance that a probe repeats that text,
    n more repeats have the chance prod_{k < n} (c + k) / (m + 1 + k). The run must bring this under `_FALSE_ALARM`.
    It assumes independent probes.
    """
    commonest, drawn, chance = max(texts.values(), default=1), max(texts.total(), 1), 1.0
    for repeats in range(1, _MOST_EQUAL_PROBES):
        chance *= (commonest + repeats - 1) / (drawn + repeats)
        if chance < _FALSE_ALARM:
            return max(repeats + 1, FEWEST_EQUAL_PROBES)
    return _MOST_EQUAL_PROBES


@dataclass(slots=True)
class Suspect:
    """A reply that shows a sign."""

    prompt: PolicyInput
    max_tokens: int | None
    seed: int
    text: str
    since: int | None = None
    """If the server is at fault: how many of the engine's rollouts are known to come from before that."""


class Sign:
    """Page's CUSUM test for a rise in how often replies show one sign.

    With q the rate seen so far and m = `_MISSED`, a bad server is taken to show it at the rate 1 - m (1 - q).
    A reply with the sign adds log((1 - m (1 - q)) / q) to the evidence, and one without adds log(m). Were replies
    independent, a healthy server would reach a threshold h in at most one excursion of e^h. They are not, so
    an alarm only starts a check, and each false one raises h by 1: their number grows with the log of the run.
    """

    def __init__(self) -> None:
        self.replies: list[Suspect | None] = []
        """Those since the evidence was last 0."""
        self.strict = False
        """Whether every suspect is checked."""
        self._evidence, self._threshold = 0.0, _FIRST_THRESHOLD
        self._seen = self._shown = 0

    @property
    def alarmed(self) -> bool:
        return self._evidence >= self._threshold

    @property
    def doubtful(self) -> bool:
        return 2 * self._evidence >= self._threshold

    def add_sound(self, count: int) -> None:
        while count and self.replies:
            self.add(None)
            count -= 1
        self._seen += count

    def add(self, suspect: Suspect | None) -> None:
        if not (suspect or self.replies):
            self._seen += 1
            return
        self.replies.append(suspect)
        if self.alarmed:
            return
        rate = (self._shown + 0.01) / (self._seen + 10)
        self._evidence += math.log((1 - _MISSED * (1 - rate)) / rate if suspect else _MISSED)
        if self.strict:
            self._evidence = self._threshold
        if self._evidence <= 0:
            self._learn(self.replies)
            self.reset()

    def acquit(self, count: int) -> None:
        """The first `count` replies were the policy's own. Weigh the later ones in that light."""
        own, later = self.replies[:count], self.replies[count:]
        self._learn(own)
        self._threshold += self.alarmed and not self.strict
        self.reset()
        for reply in later:
            self.add(reply)

    def reset(self) -> None:
        self.replies, self._evidence = [], 0.0

    def hold(self) -> None:
        """Keep the replies until a check has decided on them."""
        if self.replies:
            self._evidence = max(self._evidence, self._threshold)

    def _learn(self, replies: list[Suspect | None]) -> None:
        self._seen += len(replies)
        self._shown += len(replies) - replies.count(None)
