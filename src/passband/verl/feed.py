"""The feed of a verl run, made from its configuration and shared by its plug-ins."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

from omegaconf import OmegaConf  # type: ignore[import-not-found]

from passband.curriculum import Curriculum, Id
from passband.curriculum.builds import BuildPrompts, read_build
from passband.curriculum.feed import Feed
from passband.curriculum.rules import rules_for
from passband.curriculum.solved import Solved
from passband.errors import PassbandError
from passband.types import Content

KEY = "passband_id"
"""The key in `extra_info` that carries a prompt's id to its rollouts. verl's own `uid` is new at every draw."""
SETTINGS = "+trainer.v1.sampler.sampler_kwargs"
CALLBACK = "trainer.checkpoint_callback_class=passband.verl.Callback"


class VerlRun:
    """One run's configuration, rows and feed.

    verl makes the callback, the replay buffer and the dataset in that order, in one process, and tells none of them
    about the others. They meet in `VerlRun.current()`.
    """

    latest: ClassVar["VerlRun | None"] = None

    def __init__(self, config: Any) -> None:
        options: Any = OmegaConf.to_container(config.trainer.v1.sampler.sampler_kwargs, resolve=True)
        self.config = config
        self._solved = Solved.of(
            **{name: options.pop(name) for name in Solved.model_fields if name in options}
        )
        self._build, self._preset = options.pop("build", None), options.pop("recipe", "default")
        self.mix = options.pop("mix", None)
        self._seed, self._rules = options.pop("seed", config.data.get("seed") or 0), options
        rules_for(self._preset, **self._rules)
        self.rows: dict[Id, int] = {}
        self._begun = False

    @classmethod
    def current(cls) -> "VerlRun":
        if cls.latest is None:
            raise PassbandError(f"passband's plug-ins for verl also need {CALLBACK} and trainer.use_v1=true.")
        return cls.latest

    def start(self, ids: Sequence[Id], texts: Sequence[Content], domains: Sequence[str] | None) -> None:
        """Make the curriculum, over the rows that are left after verl's own filtering."""
        build = read_build(str(self._build), None) if self._build else None
        rows = {id: row for row, id in enumerate(ids) if not build or id not in build.left_out}
        options = {
            "recipe": self._preset,
            "texts": dict(zip(ids, texts, strict=True)),
            "domains": domains and dict(zip(ids, domains, strict=True)),
            "mix": self.mix,
        }
        if build:
            if set(ids).isdisjoint(build.ids):
                raise PassbandError(
                    f"No row of data.train_files, such as {ids[0]!r}, is a prompt of the build {self._build}. "
                    f"Make the files with `passband export {self._build} --format verl`."
                )
            options |= self._from_build(build, list(rows))
        ids = list(rows)
        if len(ids) < self.config.data.train_batch_size:
            raise PassbandError(
                f"data.train_batch_size is {self.config.data.train_batch_size}, and there are {len(ids)} prompts. "
                "Use a smaller batch, a larger pool or a higher data.max_prompt_length."
            )
        curriculum = Curriculum(
            ids, self.config.actor_rollout_ref.rollout.n, self._seed, **options | self._rules
        )
        curriculum.source = build.source if build else None
        self.feed = Feed(curriculum, **self._solved.model_dump(), prefix=f"{SETTINGS}.")
        self.feed.compare_sampling(**_sampling(self.config))
        self.rows = rows

    def _from_build(self, build: BuildPrompts, ids: list[Id]) -> dict[str, Any]:
        options: dict[str, Any] = {"measured": build.measured}
        if self._preset == "static":
            options["keep"] = build.band
        # Rows from elsewhere have no place in the build's domains.
        if all(id in build.domains for id in ids):
            options |= {"domains": build.domains, "mix": self.mix or build.mix_of(ids)}
        return options

    def begin_once(self, step: int) -> None:
        """verl has no hook for the start of training, so the record begins with the first step that is sampled."""
        if not self._begun:
            trainer, self._begun = self.config.trainer, True
            moved = Path(trainer.resume_from_path) if trainer.resume_mode == "resume_path" else None
            self.feed.begin(trainer.default_local_dir, step - 1, moved, name="verl", version=version("verl"))


def _sampling(config: Any) -> dict[str, Any]:
    """verl's sampling settings, under the names that a build has for them. The last three it cannot change."""
    rollout, template = config.actor_rollout_ref.rollout, config.data.get("apply_chat_template_kwargs")
    return {
        "temperature": rollout.temperature,
        "top_p": rollout.top_p,
        "top_k": max(rollout.top_k, 0),
        "max_tokens": config.data.max_response_length,
        "chat_template_kwargs": OmegaConf.to_container(template, resolve=True) if template else {},
        "min_p": 0,
        "repetition_penalty": 1,
        "stop": [],
    }
