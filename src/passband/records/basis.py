"""What a prompt's placement rests on, as the ledger has it."""

import hashlib
from typing import NamedTuple

from passband.records.ledger import Ledger
from passband.statistics.reward_sums import RewardSums


class Basis(NamedTuple):
    """The judged rollouts that a placement rests on."""

    counts: dict[str, int]
    """By the name of the row's field."""
    tokens: int
    digest: int
    """A hash of their stored text, lengths, outcomes and rewards. It is part of the stored format."""
    rewards: list[float]

    def with_counts(self, successes: int, rollouts: int) -> "Basis":
        """With rollouts of which only the counts are known."""
        if not rollouts:
            return self
        added = {"successes": successes, "rollouts": rollouts}
        counts = {name: count + added.get(name, 0) for name, count in self.counts.items()}
        rewards = self.rewards + [1.0] * successes + [0.0] * (rollouts - successes)
        return self._replace(counts=counts | {"counted": rollouts}, rewards=rewards)

    def means(self, graded: bool) -> dict[str, float | None]:
        """The row's fields that are averages. The standard deviation divides by the number of rollouts."""
        if not (count := len(self.rewards)):
            return {}
        stored = count - self.counts.get("counted", 0)
        means = {"mean_tokens": round(self.tokens / stored, 1) if stored else None}
        if graded:
            sums = RewardSums.of(self.rewards)
            means |= {
                "mean_reward": sums.means.item(),
                "reward_std": float(f"{sums.variances.item() ** 0.5:.6g}"),
            }
        return means


def basis_of(ledger: Ledger, key: bytes, judge: int, stop: int) -> Basis:
    """Sum up those of a prompt's first samples that this judge has seen."""
    query = """
        SELECT v.outcome, r.tokens, r.truncated, r.text, v.reward, r.reward, r.stop, r.transcript FROM prompts p
        JOIN verdicts v ON v.prompt = p.id JOIN rollouts r ON r.prompt = p.id AND r.sample = v.sample
        WHERE key = ? AND judge = ? AND v.sample < ? ORDER BY v.sample"""
    rows = ledger.query(query, (key, judge, stop)) if stop else []
    digest, count = hashlib.sha256(), [row[0] for row in rows].count
    for outcome, tokens, truncated, text, partial, reward, ended, transcript in rows:
        digest.update(f"{outcome}{partial or ''} {tokens} {truncated} {len(text)} ".encode() + text)
        if transcript:
            digest.update(f"{reward} {ended} ".encode() + transcript)
    if rows and ledger.reuses:
        for head in ledger.heads(ledger.find(key) or 0, 0, stop).values():
            digest.update(f"{len(head)} {head}".encode())
    counts = {"successes": count("solved"), "rollouts": len(rows)}
    counts |= {"truncated": count("truncated"), "no_answer": count("no_answer")}
    rewards = [row[4] or float(row[0] == "solved") for row in rows]
    tokens = sum(row[1] for row in rows)
    return Basis(counts, tokens, int.from_bytes(digest.digest()[:8], signed=True), rewards)
