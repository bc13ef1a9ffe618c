"""Every rollout and verdict, in SQLite."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import zstandard

from passband.errors import PassbandError
from passband.records.ledger_file import ExplainedErrors, connect
from passband.records.ledger_schema import VERSION
from passband.types import Episode, Outcome, Rollout, Verdict

FILE = "ledger.sqlite"
_LONGEST_ANSWER = 500
"""Characters of an answer, or of a reason, that are kept for display. Not tuned; the rollout holds the whole of it."""
_REWARD = "coalesce(v.reward, v.outcome = 'solved')"


class StoredSample(NamedTuple):
    """A stored rollout without its text. `outcome` is None, and `reward` 0, until this judge has seen it."""

    sample: int
    tokens: int
    outcome: Outcome | None
    answer: str | None
    reward: float
    reason: str = ""
    """Why it was rejected. Empty if it is solved or cut off, and in a verdict of format 1."""


class StoredRun(NamedTuple):
    """One stretch of drawing from a policy."""

    id: int
    policy: str
    """Its identity, as JSON."""
    format: int


class Ledger:
    """Rollouts and verdicts are only ever added, apart from those in doubt. Writes reach the file at `commit`."""

    def __init__(self, folder: Path, write: bool) -> None:
        path = self.path = folder / FILE
        if not write and not path.is_file():
            raise PassbandError(f"{path} is missing. It holds the build's rollouts; restore it from a copy.")
        self._errors = ExplainedErrors(path)
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self._rollouts: list[tuple[int, int, Sequence[Rollout], int, int]] = []
        self._verdicts: list[tuple[int, int, int, Outcome, str | None, float | None, str | None]] = []
        with self._errors:
            self._db = connect(path, write)
        self.reuses = bool(self.query("SELECT 1 FROM reused LIMIT 1"))
        """Whether any rollout began under another token limit. Its `text` is then only what was added."""

    @classmethod
    @contextmanager
    def open(cls, folder: Path, *, write: bool = False) -> Iterator["Ledger"]:
        ledger = cls(folder, write)
        with closing(ledger._db):
            try:
                yield ledger
            finally:
                ledger.commit()

    def commit(self) -> None:
        with self._errors:
            self._flush()
            self._db.commit()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        self.commit()
        try:
            yield
            self.commit()
        except BaseException:
            self._rollouts, self._verdicts = [], []
            self._db.rollback()
            raise

    def hold(self) -> None:
        """Until `commit`, see the file as it is now. Reading is quicker too, since no query takes its own lock."""
        if not self._db.in_transaction:
            self.query("BEGIN")

    def check(self) -> list[str]:
        """SQLite's own complaints about the file."""
        return [line for (line,) in self.query("PRAGMA quick_check(5)") if line != "ok"]

    def start_run(self, asked: str, policy: str) -> int:
        """Note which policy answered to what was `asked` for. Each rollout points to its run."""
        started = datetime.now(UTC).isoformat(timespec="seconds")
        query = "INSERT INTO runs (started, asked, policy, format) VALUES (?, ?, ?, ?)"
        with self._errors:
            added = self._db.execute(query, (started, asked, policy, VERSION))
        return added.lastrowid or 0

    def runs(self, asked: str, weights_sha256: str | None = None) -> list[StoredRun]:
        """Oldest first. With a hash, also those that knew these weights by another name."""
        query = (
            "SELECT id, policy, coalesce(format, 1) FROM runs "
            "WHERE asked = ? OR json_extract(policy, '$.weights_sha256') = ? ORDER BY id"
        )
        return list(map(StoredRun._make, self.query(query, (asked, weights_sha256))))

    def lengths(self, runs: Sequence[int], most: int) -> list[tuple[int, int]]:
        """The tokens of these runs' first rollouts, and whether each was truncated."""
        query = "SELECT tokens, truncated FROM rollouts WHERE run IN (SELECT value FROM json_each(?)) LIMIT ?"
        return self.query(query, (str(list(runs)), most))

    def brief_rollouts(self, runs: Sequence[int], most_bytes: int) -> Iterator[tuple[int, int, Rollout]]:
        """Those of these runs whose text compresses to so little: each one's number as it arrived, and its prompt."""
        query = (
            "SELECT rowid, prompt, text, tokens, truncated FROM main.rollouts "  # A view has no rowid.
            "WHERE run IN (SELECT value FROM json_each(?)) AND length(text) <= ? ORDER BY rowid"
        )
        decompress = zstandard.ZstdDecompressor().decompress
        for number, prompt, text, tokens, truncated in self.query(query, (str(list(runs)), most_bytes)):
            yield number, prompt, Rollout(decompress(text).decode() if text else "", tokens, bool(truncated))

    def doubt(self, run: int, rollouts: int) -> None:
        """Note that so many of the run's last rollouts may come from a server that had gone bad."""
        self.query("UPDATE runs SET doubted = ? WHERE id = ?", (rollouts, run))

    def discard_doubted(self) -> int:
        """Remove the rollouts that a run left in doubt, with their verdicts, and say how many they were."""
        query = "SELECT prompt, sample FROM rollouts WHERE run = ? ORDER BY rowid DESC LIMIT ?"
        discarded = 0
        for run, count in self.query("SELECT id, doubted FROM runs WHERE doubted"):
            samples = self.query(query, (run, count))
            with self._errors:
                for table in ("verdicts", "rollouts"):
                    self._db.executemany(f"DELETE FROM {table} WHERE prompt = ? AND sample = ?", samples)
            self.doubt(run, 0)
            discarded += len(samples)
        return discarded

    def find(self, key: bytes) -> int | None:
        found = self._one("SELECT id FROM prompts WHERE key = ?", (key,))
        return found[0] if found else None

    def enter(self, key: bytes) -> int | None:
        """The number of a new prompt. None if the ledger has it already."""
        with self._errors:
            added = self._db.execute("INSERT OR IGNORE INTO prompts (key) VALUES (?)", (key,))
        return added.lastrowid if added.rowcount else None

    def refuse(self, prompt: int, why: str, context: int | None) -> None:
        self.query("UPDATE prompts SET refusal = ?, refused_context = ? WHERE id = ?", (why, context, prompt))

    def refusal(self, prompt: int, context: int | None) -> str | None:
        """Why a policy with this context refused the prompt as too long, if it did."""
        query = "SELECT refusal FROM prompts WHERE id = ? AND refused_context IS ?"
        found = self._one(query, (prompt, context))
        return found[0] if found else None

    def add_rollouts(self, prompt: int, start: int, rollouts: Sequence[Rollout], run: int, seed: int) -> None:
        """Store samples `start`, `start + 1`, ... Sample i was drawn with `seed + i`."""
        self._rollouts.append((prompt, start, rollouts, run, seed))

    def add_verdict(self, prompt: int, judge: int, sample: int, verdict: Verdict) -> None:
        partial = None if verdict.outcome == "solved" else verdict.partial or None
        reason = None if verdict.outcome in ("solved", "truncated") else _shortened(verdict.reason)
        self._verdicts.append(
            (prompt, judge, sample, verdict.outcome, _shortened(verdict.answer), partial, reason)
        )

    def samples(self, prompt: int, judge: int, start: int, stop: int) -> list[StoredSample]:
        """The stored ones among these samples, in order."""
        query = f"""
            SELECT r.sample, r.tokens, v.outcome, v.answer, coalesce({_REWARD}, 0), coalesce(v.reason, '')
            FROM rollouts r LEFT JOIN verdicts v ON v.prompt = r.prompt AND v.judge = ? AND v.sample = r.sample
            WHERE r.prompt = ? AND r.sample >= ? AND r.sample < ? ORDER BY r.sample"""
        return list(map(StoredSample._make, self.query(query, (judge, prompt, start, stop))))

    def rewards(self, key: bytes, judge: int, stop: int) -> dict[int, float]:
        """By index, those of a prompt's first samples that this judge has seen."""
        query = f"""
            SELECT sample, {_REWARD} FROM verdicts v JOIN prompts ON id = prompt
            WHERE key = ? AND judge = ? AND sample < ?"""
        return dict(self.query(query, (key, judge, stop)))

    def judged_by(self, judges: Sequence[int]) -> Iterator[tuple[int, Rollout, Outcome]]:
        """Every verdict under these keys, with its key and its rollout. It reads the whole table."""
        query = "SELECT judge, prompt, sample, outcome FROM verdicts WHERE judge IN (SELECT value FROM json_each(?))"
        for judge, prompt, sample, outcome in self.query(query, (str(list(judges)),)):
            for rollout in self.rollouts(prompt, sample, sample + 1).values():
                yield judge, rollout, outcome

    def rollouts(self, prompt: int, start: int = 0, stop: int = 2**31) -> dict[int, Rollout]:
        """The stored ones among these samples, by index and in order."""
        query = """
            SELECT sample, text, tokens, truncated, reward, stop, transcript FROM rollouts
            WHERE prompt = ? AND sample >= ? AND sample < ? ORDER BY sample"""
        decompress = zstandard.ZstdDecompressor().decompress  # Threads cannot share one.
        heads = self.heads(prompt, start, stop) if self.reuses else {}
        with self._errors:
            return {
                sample: Rollout(
                    heads.get(sample, "") + (decompress(text).decode() if text else ""),
                    tokens,
                    bool(truncated),
                    *_unpacked(*more),
                )
                for sample, text, tokens, truncated, *more in self.query(query, (prompt, start, stop))
            }

    def seeds(self, prompt: int) -> dict[int, int]:
        """By index, the seed that each stored sample was drawn with."""
        return dict(self.query("SELECT sample, seed FROM rollouts WHERE prompt = ?", (prompt,)))

    def heads(self, prompt: int, start: int, stop: int) -> dict[int, str]:
        """By sample, the text that it takes over from the same sample under another token limit."""
        query = """
            SELECT sample, source, kept FROM reused
            WHERE prompt = ? AND sample >= ? AND sample < ? ORDER BY sample"""
        return {
            sample: rollout.text[:kept]
            for sample, source, kept in self.query(query, (prompt, start, stop))
            for rollout in self.rollouts(source, sample, sample + 1).values()
        }

    def add_top_up(self, prompt: int, rollouts: int) -> None:
        """Have later builds place this prompt on at least so many rollouts."""
        query = (
            "INSERT INTO top_ups VALUES (?, ?) ON CONFLICT (prompt) DO UPDATE SET rollouts = max(rollouts, ?)"
        )
        self.query(query, (prompt, rollouts, rollouts))

    def top_ups(self) -> dict[bytes, int]:
        return dict(self.query("SELECT key, rollouts FROM top_ups JOIN prompts ON id = prompt"))

    def add_decisions(self, record: bytes) -> str:
        digest = hashlib.sha256(record).hexdigest()
        self.query("INSERT OR REPLACE INTO decisions VALUES (?, ?)", (digest, record))
        return digest

    def decisions(self, digest: str) -> bytes | None:
        """The record with this hash, if it is there and unchanged."""
        found = self._one("SELECT record FROM decisions WHERE sha256 = ?", (digest,))
        return found[0] if found and hashlib.sha256(found[0]).hexdigest() == digest else None

    def query(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """This and `insert` also serve the modules of `records` that look after tables of their own."""
        with self._errors:
            self._flush()
            return self._db.execute(query, values).fetchall()

    def insert(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self._errors:
            self._flush()
            self._db.executemany(query, rows)

    def _one(self, query: str, values: Sequence[object]) -> Any:
        rows = self.query(query, values)
        return rows[0] if rows else None

    def _flush(self) -> None:
        """Hand SQLite what has been added. Many rows at once cost much less than one at a time."""
        if not self._rollouts and not self._verdicts:
            return
        added, verdicts, self._rollouts, self._verdicts = self._rollouts, self._verdicts, [], []
        rows, transcripts, compress = [], [], self._compress
        for prompt, start, rollouts, run, seed in added:
            for i, (text, tokens, truncated, messages, reward, episode) in enumerate(rollouts, start):
                rows.append(
                    (
                        prompt,
                        i,
                        run,
                        seed + i,
                        tokens,
                        int(truncated),
                        compress(text.encode(errors="replace")),
                    )
                )
                if messages:
                    transcript = compress(orjson.dumps([messages, *(episode or ())[:3]]))
                    transcripts.append((reward, episode and episode.stop, transcript, prompt, i))
        self._db.executemany("INSERT INTO rollouts VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", rows)
        if transcripts:
            query = "UPDATE rollouts SET reward = ?, stop = ?, transcript = ? WHERE prompt = ? AND sample = ?"
            self._db.executemany(query, transcripts)
        self._db.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?)", verdicts)


def _unpacked(reward: float | None, stop: Any, transcript: bytes | None) -> tuple[Any, ...]:
    """The last fields of a `Rollout`."""
    if not transcript:
        return ()
    messages, *rest = orjson.loads(zstandard.decompress(transcript))
    return messages, reward, Episode(rest[0], rest[1], list(map(tuple, rest[2])), stop) if rest else None


def _shortened(answer: str | None) -> str | None:
    return answer and answer[:_LONGEST_ANSWER].encode(errors="replace").decode()
