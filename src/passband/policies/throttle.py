"""How much to keep in flight on one endpoint, and how long to wait for it. No I/O and no clock."""

FIRST_LEVEL = 32
LEAST_LEVEL = 4
MOST_LEVEL = 4096
WORTHWHILE = 1.15
"""The gain in throughput that justifies twice as many completions in flight."""
LONGEST_REST = 64


class Search:
    """Finds the level of concurrency past which an endpoint gets no faster.

    A round holds one level and measures the pace, in seconds per token, of the requests sent at that level.
    By Little's law the throughput is level / pace. Unlike a count of finished tokens, this is known once
    a few requests return, however long the others run. The level doubles while that pays, rests a little
    above the least level that gives full throughput, and is tried again at growing intervals.
    """

    def __init__(self) -> None:
        self.level = FIRST_LEVEL
        self.round = 0
        self._paces: dict[int, float] = {}
        self._unqueued_pace: float | None = None
        self._rest, self._next_rest = 0, 2
        self._seconds, self._tokens, self._requests, self._completions = 0.0, 0, 0, 0

    def observe(self, seconds: float, completions: int, tokens: int) -> None:
        """A request that was sent in this round, with the level about reached, has returned."""
        self._seconds += seconds * completions
        self._tokens += tokens + completions
        self._requests += 1
        self._completions += completions
        share = self._rest or (0.25 if self._unqueued_pace is None else 1)
        if self._completions >= share * self.level and self._requests >= (16 if self._rest else 4):
            self._paces[self.level] = max(self._seconds, 1e-9) / self._tokens
            self._seconds, self._tokens, self._requests, self._completions = 0.0, 0, 0, 0
            self._rest = 0
            self.round += 1
            self.level = self._next_level()

    def _next_level(self) -> int:
        paces, unqueued = self._paces, self._unqueued_pace
        best = max(level / pace for level, pace in paces.items())
        knee = min(level for level, pace in paces.items() if level / pace * WORTHWHILE >= best)
        if knee == max(paces) and knee < MOST_LEVEL:
            return min(2 * knee, MOST_LEVEL)
        lower = [level for level in paces if level < knee]
        if not lower and knee > LEAST_LEVEL and (unqueued is None or paces[knee] > 2.5 * unqueued):
            return max(knee // 2, LEAST_LEVEL)
        self._unqueued_pace = unqueued = paces[max(lower)] if lower else unqueued or paces[knee]
        self._paces = {}
        self._rest, self._next_rest = self._next_rest, min(2 * self._next_rest, LONGEST_REST)
        has_queue = paces[knee] > 1.4 * unqueued
        return knee if has_queue else min(knee * 3 // 2, MOST_LEVEL)


class Throttle:
    """The capacity: a given or a searched level, lowered while the server turns requests away."""

    def __init__(self, level: int | None) -> None:
        self._search = Search() if level is None else None
        self._level = self.capacity = level or FIRST_LEVEL
        self._ceiling = float("inf")
        self._streak = 0

    def ticket(self, in_flight: int) -> int | None:
        """Marks a request that is sent now. One sent well below the level says nothing about the level."""
        return self._search.round if self._search and in_flight >= 0.75 * self._level else None

    def answered(self, ticket: int | None, seconds: float, completions: int, tokens: int) -> None:
        if self._search and ticket == self._search.round:
            self._search.observe(seconds, completions, tokens)
            self._level = self._search.level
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

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._quickest, self._slowest = float("inf"), 0.0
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

    def seconds(self, limit: int) -> float:
        """For a completion of up to `limit` tokens, its wait in the server's queue included."""
        pace = self._pace if self._length else self._probed_pace
        return self._timeout + self.MARGIN * (self._slowest + limit * pace)
