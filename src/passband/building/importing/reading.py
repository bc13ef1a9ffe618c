"""Taking in one file: its rows are checked, joined and spooled, and only then stored."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from passband._support.files import sha256_of
from passband._support.logging import log
from passband._support.wording import counted, one_line
from passband.building.framing import PoolRecipes
from passband.building.importing.claims import PRIOR, Claims, check_limit
from passband.building.importing.joining import REMOVED, UNMATCHED, Joiner
from passband.building.importing.layouts import Generated, batch_body, is_batch_result, reader
from passband.building.importing.other_limits import OtherLimits, UnfitForLimit, pool_digest, require_fit
from passband.building.importing.spool import Spool
from passband.building.importing.storing import Storer
from passband.errors import PassbandError
from passband.measurement.connection import Connection
from passband.measurement.offline.request_ids import RequestId, build_tag
from passband.measurement.prompts import KeyedPrompts
from passband.policies.server.description import ServerDescription
from passband.policies.server.http import Fault, printable
from passband.policies.server.wire import CHARACTERS_PER_TOKEN, Answer, Dialect, read_answer
from passband.pools import formats
from passband.pools.formats import jsonfile
from passband.pools.values import BadRow, Row
from passband.records.failures import ONE_CHOICE, add_failure
from passband.records.imports import OWN_RESULTS, add_file, imported_files, sentence
from passband.records.ledger import Ledger
from passband.records.provenance import ImportedFile, declared, observed
from passband.types import Origin, Prompt, Rollout
from passband.verifiers import Judge

_SHOWN = 5
"""Unmatched rows that are named."""


class _FileProgress:
    """What has been made of a file's rows so far."""

    def __init__(self, path: Path, digest: str, run: Callable[[], int], first_limit: float | None) -> None:
        self.path, self.digest, self.run, self.first_limit = path, digest, run, first_limit
        self.counts = Counter[str]()
        self.layouts: dict[str, None] = {}
        self.unmatched: list[str] = []

    def miss(self, id: str | None) -> None:
        self.counts["unmatched"] += 1
        if len(self.unmatched) < _SHOWN:
            self.unmatched.append(f"row {self.counts['rows']}" + (f" (id {one_line(id, 70)})" if id else ""))


def _rows_of(path: Path) -> Iterator[Row]:
    """A job that was killed leaves half a line. Among a build's own results, that is only one more that is missing."""
    rows = formats.plain_rows(path)
    first = next(rows, None)
    if first and _request_of(first) and formats.split_name(path)[1] == ".jsonl":
        with formats.opened(path) as file:
            yield from (row for _, row in jsonfile.log_lines(io.BufferedReader(file), path))
    elif first is not None:
        yield first
        yield from rows


def holds_own_results(path: Path) -> bool:
    return any(map(_request_of, islice(formats.plain_rows(path), 1)))


def _request_of(row: Row) -> RequestId | None:
    return RequestId.parse(str(row["custom_id"])) if "custom_id" in row else None


class Importer:
    def __init__(
        self, keyed: KeyedPrompts, removed: Sequence[Prompt], origins: Sequence[Origin], recipes: PoolRecipes,
        policy: Connection, judge: Judge, ledger: Ledger,
    ) -> None:  # fmt: skip
        recipe = recipes.recipe
        self._keyed, self._recipe, self._policy = keyed, recipe, policy
        self._judge, self._ledger = judge, ledger
        self._joiner, self._claims = Joiner(keyed, removed, recipes), Claims(recipe, policy)
        self._read = reader(origin.mapping.get("id", "id") for origin in origins)
        self._dialect = Dialect(recipe, ServerDescription(recipe.model or ""))
        self._pool = pool_digest([keyed.keys.tobytes()], keyed.ids)
        self._other_limits = OtherLimits(policy, ledger)
        self._tag, self._known = build_tag(policy.key, recipe.seed), imported_files(ledger)
        self._limits_vary = any(pool.max_tokens is not None for pool in recipe.pools)
        self._in_episodes = policy.environment is not None

    def take(self, path: Path) -> Iterator[str]:
        """Store what is new in the file, and say what became of it."""
        digest, ledger = sha256_of(path), self._ledger
        before = self._imports_of(path, digest)
        # A new job may fail in the very same words, and that is a new failure.
        if any(f.pool_sha256 == self._pool and not (f.failed and OWN_RESULTS in f.layout) for f in before):
            yield f"{path} was imported before."
            return
        other = self._other_limits
        if not before and any(f.sha256.value == digest and OWN_RESULTS in f.layout for f in other.files):
            yield f"{path} was imported before, under another token limit."
            return
        seen = _FileProgress(
            path, digest, cache(lambda: self._policy.start_run(ledger)), other.first_limit(digest)
        )
        with Spool(len(self._keyed)) as spool:
            try:
                self._read_rows(seen, spool)
            except UnfitForLimit as why:
                log.warning(
                    "%s is not used: it was imported under another token limit, and %s. If it was made under this "
                    "limit, import it in another --out.",
                    *(path, why),
                )
                return
            counts, storer = seen.counts, Storer(spool, self._keyed, self._judge, ledger)
            self._require_a_match(seen)
            if counts["spooled"]:
                self._judge.ready()
                storer.require_a_sample(str(path))
                storer.store(seen.run)
        added = counts["results"] + storer.added + storer.counted
        if not added and (before or counts["spooled"] or not counts["rows"]):
            yield f"{path} holds nothing that the ledger lacks."
            return
        record = ImportedFile(
            location=str(path),
            sha256=observed(digest),
            layout=", ".join(seen.layouts),
            model=declared(self._recipe.model),
            checkpoint=self._recipe.checkpoint,
            weights_sha256=self._policy.identity.weights_sha256,
            policy_key=self._policy.key,
            pool_sha256=self._pool,
            rollouts=added,
            counted=storer.counted,
            examples=seen.unmatched,
            **{name: counts[name] for name in ("rows", "unmatched", "removed", "failed")},
        )
        add_file(ledger, seen.run(), record)
        self._known.append(record)
        yield sentence([record])

    def _imports_of(self, path: Path, digest: str) -> list[ImportedFile]:
        """This policy's earlier imports of the file. One for other weights shows that the user's word is stale."""
        same = [file for file in self._known if file.sha256.value == digest]
        now = self._recipe.checkpoint, self._policy.identity.weights_sha256
        for file in same:
            if any(
                a and b and a != b for a, b in zip(now, (file.checkpoint, file.weights_sha256), strict=True)
            ):
                raise PassbandError(
                    f"{path} was imported here as rollouts of {file.checkpoint or file.model.value}, and this "
                    f"build measures other weights. Leave it out of --rollouts-from. {PRIOR}"
                )
        return [file for file in same if file.policy_key == self._policy.key]

    def _read_rows(self, seen: _FileProgress, spool: Spool) -> None:
        counts = seen.counts
        for row in _rows_of(seen.path):
            counts["rows"] += 1
            try:
                if is_batch_result(row) and (request := _request_of(row)):
                    self._store_result(row, request, seen)
                else:
                    self._spool(self._read(row), seen, spool)
            except (BadRow, LookupError, TypeError, AttributeError, ValueError) as error:
                cause = (
                    error if isinstance(error, BadRow) else f"it is not in a known layout ({error!r:.100})."
                )
                raise PassbandError(
                    f"{seen.path}, row {counts['rows']}: {cause} Nothing was imported."
                ) from None

    def _spool(self, row: Generated, seen: _FileProgress, spool: Spool) -> None:
        seen.layouts[row.layout] = None
        rollouts = [rollout for rollout in row.rollouts if isinstance(rollout, Rollout)]
        made = len(row.rollouts) - row.rollouts.count(None)
        if row.model or row.sampling:
            self._claims.check(row.model, row.sampling)
        at = self._joiner.position(row.ids, row.prompt)
        if at == UNMATCHED:
            return seen.miss(row.ids[0][1] if row.ids else None)
        if at == REMOVED:
            seen.counts["removed"] += 1
            return None
        successes, bare = row.successes, row.counted
        if made < len(row.rollouts):
            seen.counts["failed"] += len(row.rollouts) - made
            successes = None
        if self._in_episodes and made:
            # Only the environment could judge an episode again, so what it gave then is all that can be taken.
            if successes is None:
                raise BadRow("an environment's episodes are imported by their rewards, which must be 0 or 1.")
            rollouts, bare = [], made
        elif len(rollouts) < made:
            raise BadRow("it is an episode of several turns, and this build measures single replies.")
        limit, then = self._limit(at), seen.first_limit
        if then and limit == self._recipe.max_tokens:
            require_fit(rollouts, bare, then, limit)
        if row.sampling and any(rollout.truncated for rollout in rollouts):
            check_limit(row.sampling, limit)
        if rollouts or bare:
            spool.add(at, self._as_measured(rollouts, limit, then), successes, bare)
            seen.counts["spooled"] += 1
        return None

    def _limit(self, position: int) -> int | None:
        own = self._keyed.prompts[position].max_tokens if self._limits_vary else None
        return self._recipe.max_tokens if own is None else own or None

    def _as_measured(self, rollouts: list[Rollout], limit: int | None, then: float | None) -> list[Rollout]:
        """Ended at the build's stop strings and limit.

        A length that the file does not give is estimated. It cuts a rollout only if that was made under a higher limit.
        """
        if self._recipe.stop:
            rollouts = self._dialect.stopped(Answer(rollouts, None, 0)).rollouts
        measured = []
        for rollout in rollouts:
            text, tokens = rollout.text, rollout.tokens
            if not tokens:
                tokens = -(-len(text) // CHARACTERS_PER_TOKEN)
                if limit and not (then and then > limit):
                    tokens = min(tokens, limit)
                rollout = Rollout(text, tokens, *rollout[2:])
            if limit and tokens > limit:
                rollout = Rollout(text[: len(text) * limit // tokens], limit, True)
            measured.append(rollout)
        return measured

    def _store_result(self, row: Row, request: RequestId, seen: _FileProgress) -> None:
        """It is what a server would have answered, so it takes the very samples that were asked for."""
        seen.layouts[OWN_RESULTS] = None
        if request.build != self._tag:
            raise BadRow(
                "it answers the request of another build. Use the model, checkpoint, sampling and seed of the "
                "command that wrote the requests."
            )
        if (at := self._keys.get(request.key)) is None:
            return seen.miss(str(request))
        ledger, (body, error), start = self._ledger, batch_body(row), request.start
        entry, rollouts = ledger.enter(request.key) or ledger.find(request.key) or 0, []
        try:
            if not error:
                answer = read_answer(body, request.stop - start, self._limit(at))
                self._claims.check_job(answer.model)
                rollouts = self._dialect.stopped(answer).rollouts
                if len(body["choices"]) == 1 < request.stop - start:
                    add_failure(ledger, entry, start + 1, request.stop, "", ONE_CHOICE)
        except Fault as fault:
            error = str(fault)
        if error:
            source = f"{seen.digest} {seen.path.stat().st_mtime_ns}"
            add_failure(ledger, entry, start, request.stop, source, printable(error))
            seen.counts["failed"] += request.stop - start
        stored = {held.sample for held in ledger.samples(entry, 0, start, request.stop)}
        for sample, rollout in enumerate(rollouts, start):
            if sample not in stored:
                ledger.add_rollouts(entry, sample, [rollout], seen.run(), request.seed)
                seen.counts["results"] += 1
        return None

    @cached_property
    def _keys(self) -> dict[bytes, int]:
        return {key: at for at, key in enumerate(self._keyed.keys.tolist())}

    def _require_a_match(self, seen: _FileProgress) -> None:
        rows = seen.counts["rows"]
        if not rows and not self._recipe.offline:
            raise PassbandError(f"{seen.path} is empty: it has no rows. Check the file.")
        if rows and seen.counts["unmatched"] == rows:
            ids = f", whose ids look like {self._keyed.ids[0]!r:.60}" if len(self._keyed) else ""
            raise PassbandError(
                f"{seen.path} has {counted(rows, 'row')}, such as {seen.unmatched[0]}, and none is about a prompt "
                f"of the pools{ids}. Rows are joined by id, else by the prompt's text. If their prompts have an "
                "instruction around the question, give the same one with --instruction."
            )
        if rows and not seen.counts["spooled"] + seen.counts["removed"] and OWN_RESULTS not in seen.layouts:
            raise PassbandError(
                f"{seen.path} holds no rollout of the pools' prompts: its responses or counts are empty, or failed."
            )
