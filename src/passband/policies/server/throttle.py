"""How much to keep in flight on one endpoint, and how long to wait for it. No I/O and no clock."""

import math
from dataclasses import dataclass

# A level is a number of completions in flight. Every figure in this module is a judgement.
FIRST_LEVEL = 32
LEAST_LEVEL = 4
MOST_LEVEL = 4096
OPENED_AT_ONCE = 256
"""Up to this level the throttle rises in one step, and past it gradually."""
LEAST_THROUGHPUT_GAIN = 1.15
"""The gain in throughput that justifies twice as many completions in flight."""
LONGEST_SETTLED_ROUND = 64
"""The most completions between two searches, as a multiple of the level."""
FIRST_REQUESTS = 4
"""Requests that are taken to meet an empty server, and so to show its pace with no queue."""
_FIRST_TICKET = -1


@dataclass(slots=True)
class _Tally:
    seconds: float = 1e-9
    tokens: int = 0
    requests: int = 0
    completions: int = 0

    def add(self, seconds: float, completions: int, tokens: int) -> None:
        self.seconds += seconds * completions
        self.tokens += tokens + completions  # Even an empty completion is work.
        self.requests += 1
        self.completions += completions

    @property
    def pace(self) -> float:
        return self.seconds / self.tokens


class Search:
    """Finds the level of concurrency past which an endpoint gets no faster.

    A round holds one level and measures the pace, in seconds per token, of the requests sent at that level.
    By Little's law the throughput is level / pace. Unlike a count of finished tokens, this is known once
    a few requests return, however long the others run. The level doubles while that pays, rests a little
    above the least level that gives full throughput, and is tried again at growing intervals.
    """

    def __init__(self) -> None:
        self.level = FIRST_LEVEL
        self._round = self._sent = 0
        self._first, self._current = _Tally(), _Tally()
        self._paces: dict[int, float] = {}
        self._unqueued_pace: float | None = None
        self._rest, self._next_rest = 0, 2

    @property
    def settled(self) -> bool:
        return self._unqueued_pace is not None

    def ticket(self, *, full: bool) -> int | None:
        """Marks a request that is sent now. One sent well below the level says nothing about the level."""
        self._sent += 1
        return _FIRST_TICKET if self._sent <= FIRST_REQUESTS else self._round if full else None

    def observe(self, ticket: int | None, seconds: float, completions: int, tokens: int) -> None:
        if ticket == _FIRST_TICKET:
            self._first.add(seconds, completions, tokens)
        if ticket != self._round:
            return
        tally = self._current
        tally.add(seconds, completions, tokens)
        share, requests = (self._rest or 1, 48) if self.settled else (0.25, 6)
        if tally.completions >= share * self.level and tally.requests >= requests:
            self._paces[self.level] = tally.pace
            self._current, self._rest = _Tally(), 0
            self._round += 1
            self.level = self._next_level()

    def _next_level(self) -> int:
        paces = self._paces
        best = max(level / pace for level, pace in paces.items())
        knee = min(level for level, pace in paces.items() if level / pace * LEAST_THROUGHPUT_GAIN >= best)
        # The first requests met an empty server. They are few, so only a wide gap shows a queue.
        piled_up = self._first.requests == FIRST_REQUESTS and paces[knee] > 6 * self._first.pace
        if knee == max(paces) and knee < MOST_LEVEL and not piled_up:
            return min(2 * knee, MOST_LEVEL)
        lower = [level for level in paces if level < knee]
        if not lower and knee > LEAST_LEVEL and (piled_up or paces[knee] > 2.5 * (self._unqueued_pace or 0)):
            return max(knee // 2, LEAST_LEVEL)
        self._unqueued_pace = paces[max(lower)] if lower else self._unqueued_pace or paces[knee]
        self._paces = {}
        self._rest, self._next_rest = self._next_rest, min(2 * self._next_rest, LONGEST_SETTLED_ROUND)
        has_queue = piled_up or paces[knee] > 1.4 * self._unqueued_pace
        return knee if has_queue else min(knee * 3 // 2, MOST_LEVEL)


class Throttle:
    """The capacity: a given or a searched level, lowered while the server turns requests away.

    A request for n choices stays in flight until its longest ends, while the slots of the others are free
    again. So a searched level is stretched by 1 + log2(n) / 4, about the ratio of longest to mean length.
    """

    def __init__(self, level: int | None) -> None:
        self._search = Search() if level is None else None
        self._goal = self._level = self.capacity = level or FIRST_LEVEL
        self._ceiling = math.inf
        self._streak = 0
        self._stretch = 1.0

    @property
    def searching(self) -> bool:
        """Whether the first search is still on."""
        return self._search is not None and not self._search.settled

    def ticket(self, in_flight: int) -> int | None:
        """What to hand to `answered` for a request that is sent now."""
        full = self._level == self._goal and in_flight >= 0.8 * self._goal
        return self._search.ticket(full=full) if self._search else None

    def answered(self, ticket: int | None, seconds: float, completions: int, tokens: int) -> None:
        if search := self._search:
            weight = min(1.0, completions / self._level)
            self._stretch += weight * (1 + math.log2(completions) / 4 - self._stretch)
            search.observe(ticket, seconds / self._stretch, completions, tokens)
            self._goal = min(round(search.level * self._stretch), MOST_LEVEL)
            # Opening hundreds of connections at once stalls the client while the server runs dry.
            self._level = min(self._goal, max(OPENED_AT_ONCE, self._level + 2 * completions))
        self._streak += 1
        # Creep at first, so that a full server is rarely asked for more; then climb back fast.
        self._ceiling += completions * min(1.0, 0.01 + self._streak / 1000)
        self.capacity = int(min(self._level, self._ceiling))

    def turned_away(self, completions: int, *, again: bool) -> None:
        """One refusal among answers may be chance. Two in a row, or two of one request, are overload."""
        if again or not self._streak:
            self._ceiling = max(1.0, min(self._ceiling, self._level) - completions)
            self.capacity = int(self._ceiling)
        self._streak = 0


class Patience:
    """How long an honest answer can take. A request is silent until it is done, so only time shows a hang.

    The pace is that of the longest completions so far, less the quickest answer's time, which is overhead.
    Until a rollout has returned, it is the probes' pace with their overhead, which errs on the long side.
    """

    MARGIN = 8
    REACH = 256
    """A pace says little about completions this many times longer than those it was measured on."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._quickest, self._slowest = math.inf, 0.0
        self._length, self._pace = 0, 0.0
        self._probed_length, self._probed_pace = 0, 0.0

    def observe(self, seconds: float, tokens: int, *, probe: bool) -> None:
        self._quickest, self._slowest = min(self._quickest, seconds), max(self._slowest, seconds)
        if probe:
            if tokens >= max(1, self._probed_length):
                self._probed_length, self._probed_pace = tokens, seconds / tokens
        elif tokens > 2 * self._length:
            self._length, self._pace = tokens, (seconds - self._quickest) / tokens
        elif tokens >= self._length > 0:
            self._pace = min(self._pace, (seconds - self._quickest) / tokens)

    def seconds(self, limit: int, hangs: int = 0) -> float:
        """For a completion of up to `limit` tokens and its wait in the queue, after `hangs` lost attempts."""
        length, pace = (
            (self._length, self._pace) if self._length else (self._probed_length, self._probed_pace)
        )
        tokens = min(limit, self.REACH * length << hangs)
        return self._timeout + (self.MARGIN << hangs) * (self._slowest + tokens * pace)
