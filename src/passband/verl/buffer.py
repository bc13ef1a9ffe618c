"""The replay buffer, which shows the curriculum every finished group, and drops and refills by its rules."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import transfer_queue as tq
from verl.trainer.ppo.v1.replay_buffer import ReplayBuffer, ReplayBufferAsync

from passband.curriculum.feed import Feed
from passband.curriculum.log import from_float32
from passband.verl.feed import KEY, VerlRun

_TRAIN = "train"


class _Buffer(ReplayBuffer):  # type: ignore[misc]
    """Wraps verl's `sample`: each round of refills is another call of it."""

    def __init__(self, refill_fn: Any, **kwargs: Any) -> None:
        self._run = run = VerlRun.current()

        def refill(count: int) -> Any:
            run.feed.draw_ahead(count)
            return refill_fn(count)

        # verl gives a custom buffer neither of these.
        failed = run.config.trainer.v1.sampler.sync_refill_failed_groups
        super().__init__(refill_fn=refill, sync_refill_failed_groups=failed, gen_batch_size=1, **kwargs)

    def sample(self, global_steps: int, partition_id: str, batch_size: int) -> tuple[Any, dict[str, Any]]:
        if partition_id != _TRAIN:
            return super().sample(global_steps=global_steps, partition_id=partition_id, batch_size=batch_size)  # type: ignore[no-any-return]
        self._run.begin_once(global_steps)
        feed, data = self._run.feed, self._run.config.data
        # verl's data loader fetches whole batches.
        unit = data.get("gen_batch_size") or data.train_batch_size
        groups: list[list[str]] = []
        tags: dict[str, Any] = {}
        metrics: dict[str, Any] = {}
        for count in feed.rounds(global_steps, batch_size, unit):
            if feed.refills:
                self.refill_fn(count)
            batch, more = super().sample(global_steps=global_steps, partition_id=_TRAIN, batch_size=count)
            metrics |= {
                n: value + metrics.get(n, 0) if n.endswith("_samples") else value for n, value in more.items()
            }
            tags.update(zip(batch.keys, batch.tags, strict=True))
            groups += self._observe(batch.keys)

        # verl pads a short batch, but cannot train on an empty one.
        used, of_step = feed.end_step(allow_empty=False)
        keys = [key for at, group in enumerate(groups) if at in used for key in group]
        if dropped := list(tags.keys() - keys):
            tq.kv_clear(keys=dropped, partition_id=_TRAIN)
        metrics |= {
            f"curriculum/{name}": value for name, value in (of_step | feed.curriculum.metrics()).items()
        }
        return tq.KVBatchMeta(partition_id=_TRAIN, keys=keys, tags=[tags[key] for key in keys]), metrics

    def _clear_groups(self, partition_id: str, uids: set[str]) -> None:
        """An asynchronous trainer evicts stale and failed groups before `sample` returns. They are evidence too."""
        keys = [key for key in self.partitions[partition_id] if key.split("_")[0] in uids]
        if partition_id == _TRAIN and keys:
            self._observe(keys, discarded=True)
        super()._clear_groups(partition_id, uids)

    def _observe(self, keys: Sequence[str], discarded: bool = False) -> list[list[str]]:
        """Show the feed these trajectories. Gives each group's keys, in the order in which they were shown."""
        feed, rows = self._run.feed, self._run.rows
        fields = tq.kv_batch_get(
            keys=list(keys), partition_id=_TRAIN, select_fields=["extra_info", "extra_fields", "rm_scores"]
        )
        # A key is {draw}_{rollout}_{output}, and all of a rollout's outputs repeat its reward.
        draws: dict[str, list[str]] = defaultdict(list)
        rollouts: dict[str, dict[int, tuple[float, float | None]]] = defaultdict(dict)
        ids = {}
        columns = (fields["extra_info"], fields["extra_fields"], fields["rm_scores"])
        for key, info, extra, scores in zip(keys, *map(list, columns), strict=True):
            draw, rollout, _ = key.rsplit("_", 2)
            reward = from_float32(scores.sum().item())
            draws[draw].append(key)
            rollouts[draw][int(rollout)] = reward, _deciding(feed, reward, _plain(extra))
            ids[draw] = _plain(info).get(KEY)
        # Groups finish in any order, and their keys are random.
        order = sorted(draws, key=lambda draw: rows.get(ids[draw], -1))
        for draw in order:
            if ids[draw] in rows:
                rewards, deciding = zip(*(pair for _, pair in sorted(rollouts[draw].items())), strict=True)
                feed.observe(ids[draw], rewards, deciding, discarded=discarded)
            elif not discarded:
                # A resumed run may find prompts in its queue that are not the curriculum's.
                feed.pass_through()
        return [draws[draw] for draw in order]


class _AsyncBuffer(_Buffer, ReplayBufferAsync):  # type: ignore[misc]
    pass


def replay_buffer(trainer_mode: str, **kwargs: Any) -> Any:
    """For `trainer.v1.sampler.custom_sampler`: verl's own buffer for the trainer's mode, with the curriculum in it."""
    return (_Buffer if trainer_mode == "sync" else _AsyncBuffer)(trainer_mode=trainer_mode, **kwargs)


def _plain(value: Any) -> Any:
    return getattr(value, "data", value) or {}


def _deciding(feed: Feed, reward: float, extra_fields: Any) -> float | None:
    """The value under the key that the user named, or the reward function's `acc`, or else the reward itself."""
    values = {"score": reward, **(extra_fields.get("reward_extra_info") or {})}
    value = values[feed.deciding_reward(["acc" if "acc" in values else "score"], list(values))]
    return None if value is None else float(value)
