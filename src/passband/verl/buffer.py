"""The replay buffer, which shows the curriculum every finished group, and drops and refills by its rules."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import transfer_queue as tq
from verl.trainer.ppo.v1.replay_buffer import ReplayBuffer, ReplayBufferAsync

from passband.curriculum import Group
from passband.curriculum.filling import Filling
from passband.curriculum.log import from_float32, step_metrics
from passband.errors import PassbandError
from passband.history.solved import ShapedRewards, Solved
from passband.verl.feed import KEY, SETTINGS, Feed

_TRAIN = "train"


class _Finished(NamedTuple):
    keys: list[str]
    """Its trajectories in verl's queue."""
    group: Group | None
    """None for a prompt that is not the curriculum's, which a resumed run may find in its queue."""
    admitted: bool


class _Buffer(ReplayBuffer):  # type: ignore[misc]
    """Wraps verl's `sample`: each round of refills is another call of it."""

    def __init__(self, refill_fn: Any, **kwargs: Any) -> None:
        self._feed = feed = Feed.current()
        self._evicted: list[Group] = []

        def refill(count: int) -> Any:
            feed.draw_ahead(count)
            return refill_fn(count)

        # verl gives a custom buffer neither of these.
        failed = feed.config.trainer.v1.sampler.sync_refill_failed_groups
        super().__init__(refill_fn=refill, sync_refill_failed_groups=failed, gen_batch_size=1, **kwargs)

    def sample(self, global_steps: int, partition_id: str, batch_size: int) -> tuple[Any, dict[str, Any]]:
        if partition_id != _TRAIN:
            return super().sample(global_steps=global_steps, partition_id=partition_id, batch_size=batch_size)  # type: ignore[no-any-return]
        self._feed.begin_step(global_steps)
        data = self._feed.config.data
        # verl's data loader fetches whole batches.
        unit = data.get("gen_batch_size") or data.train_batch_size
        filling = Filling(self._feed.curriculum.rules, batch_size, unit)
        finished: list[_Finished] = []
        tags: dict[str, Any] = {}
        metrics: dict[str, Any] = {}
        for count in filling.rounds():
            if filling.refills:
                self.refill_fn(count)
            batch, more = super().sample(global_steps=global_steps, partition_id=_TRAIN, batch_size=count)
            metrics |= {
                n: value + metrics.get(n, 0) if n.endswith("_samples") else value for n, value in more.items()
            }
            tags.update(zip(batch.keys, batch.tags, strict=True))
            new = self._observe(batch.keys)
            filling.add(each.admitted for each in new)
            finished += new

        # verl pads a short batch, but cannot train on an empty one.
        used = filling.used or set(range(batch_size))
        keys = [key for at, each in enumerate(finished) if at in used for key in each.keys]
        if dropped := list(tags.keys() - keys):
            tq.kv_clear(keys=dropped, partition_id=_TRAIN)
        groups = [each.group._replace(used=at in used) for at, each in enumerate(finished) if each.group]
        metrics |= self._report(groups, filling.refills)
        self._feed.step = global_steps + 1
        return tq.KVBatchMeta(partition_id=_TRAIN, keys=keys, tags=[tags[key] for key in keys]), metrics

    def _clear_groups(self, partition_id: str, uids: set[str]) -> None:
        """An asynchronous trainer evicts stale and failed groups before `sample` returns. They are evidence too."""
        keys = [key for key in self.partitions[partition_id] if key.split("_")[0] in uids]
        if partition_id == _TRAIN and keys:
            self._evicted += [each.group._replace(used=False) for each in self._observe(keys) if each.group]
        super()._clear_groups(partition_id, uids)

    def _observe(self, keys: Sequence[str]) -> list[_Finished]:
        feed = self._feed
        fields = tq.kv_batch_get(
            keys=list(keys), partition_id=_TRAIN, select_fields=["extra_info", "extra_fields", "rm_scores"]
        )
        # A key is {draw}_{rollout}_{output}, and all of a rollout's outputs repeat its reward.
        draws: dict[str, list[str]] = defaultdict(list)
        rollouts: dict[str, dict[int, tuple[float, bool | None]]] = defaultdict(dict)
        ids = {}
        columns = (fields["extra_info"], fields["extra_fields"], fields["rm_scores"])
        for key, info, extra, scores in zip(keys, *map(list, columns), strict=True):
            draw, rollout, _ = key.rsplit("_", 2)
            reward = from_float32(scores.sum().item())
            draws[draw].append(key)
            rollouts[draw][int(rollout)] = reward, _solved(feed.solved, reward, _plain(extra))
            ids[draw] = _plain(info).get(KEY)
        finished = []
        # Groups finish in any order, and their keys are random.
        for draw in sorted(draws, key=lambda draw: feed.rows.get(ids[draw], -1)):
            if ids[draw] not in feed.rows:
                finished.append(_Finished(draws[draw], None, True))
                continue
            rewards, solved = zip(
                *(rollouts[draw][rollout] for rollout in sorted(rollouts[draw])), strict=True
            )
            group = Group(ids[draw], feed.step, rewards, solved)
            finished.append(_Finished(draws[draw], group, feed.curriculum.observe(group.id, solved)))
        return finished

    def _report(self, groups: list[Group], refills: int) -> dict[str, float]:
        groups, self._evicted = self._evicted + groups, []
        self._feed.record(groups)
        figures = step_metrics(groups, refills) | self._feed.curriculum.metrics()
        return {f"curriculum/{name}": value for name, value in figures.items()}


class _AsyncBuffer(_Buffer, ReplayBufferAsync):  # type: ignore[misc]
    pass


def replay_buffer(trainer_mode: str, **kwargs: Any) -> Any:
    """For `trainer.v1.sampler.custom_sampler`: verl's own buffer for the trainer's mode, with the curriculum in it."""
    return (_Buffer if trainer_mode == "sync" else _AsyncBuffer)(trainer_mode=trainer_mode, **kwargs)


def _plain(value: Any) -> Any:
    return getattr(value, "data", value) or {}


def _solved(rule: Solved, reward: float, extra_fields: Any) -> bool | None:
    """From the reward function's `acc`, or the key that the user named, or else the reward itself."""
    values = {"score": reward, **(extra_fields.get("reward_extra_info") or {})}
    name = rule.solved_by or ("acc" if "acc" in values else "score")
    if name not in values:
        raise PassbandError(
            f"The reward function gave no {name!r}. Set {SETTINGS}.solved_by to one of {list(values)}."
        )
    try:
        return rule.outcome(None if values[name] is None else float(values[name]))
    except ShapedRewards:
        raise PassbandError(
            f"The reward function gave {values[name]:g}, so it is not plain which rollouts are solved. Have it return "
            f'{{"score": ..., "acc": 1 or 0}}, or set {SETTINGS}.solved_at to the least reward of a solved rollout.'
        ) from None
