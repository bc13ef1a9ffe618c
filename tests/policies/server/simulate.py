"""A server in simulated time, for testing the search for its capacity without a clock."""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass
from random import Random

from passband.policies.server.throttle import Throttle


@dataclass
class Sent:
    at: float
    ticket: int | None
    count: int
    left: int
    tokens: int = 0


def simulate(slots, seconds, *, group=1, spread=0.5, slowdown=0.0, by_length=True, seed=0):
    """Keep the throttle's capacity outstanding. Returns (time, busy slots, capacity) ten times a second.

    A completion takes half a second on average, times 1 + slowdown * busy slots.
    `slots` may be a function of the time.
    """
    random, throttle, order = Random(seed), Throttle(None), itertools.count()
    queue, running, trace = deque(), [], []
    now = in_flight = 0
    while now < seconds:
        while (room := throttle.capacity - in_flight) > 0:
            count = 1 if throttle.searching else min(room, group, max(1, throttle.capacity // 4))
            in_flight += count
            queue.extend([Sent(now, throttle.ticket(in_flight), count, count)] * count)
        while queue and len(running) < (slots(now) if callable(slots) else slots):
            size = random.lognormvariate(-(spread**2) / 2, spread)
            request = queue.popleft()
            request.tokens += round(500 * size) if by_length else 500
            heapq.heappush(running, (now + 0.5 * size * (1 + slowdown * len(running)), next(order), request))
        while len(trace) / 10 < running[0][0]:
            trace.append((len(trace) / 10, len(running), throttle.capacity))
        now, _, request = heapq.heappop(running)
        request.left -= 1
        if not request.left:
            in_flight -= request.count
            throttle.answered(request.ticket, now - request.at, request.count, request.tokens)
    return trace
