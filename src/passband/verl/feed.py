"""The feed of a verl run, made from its configuration and shared by its plug-ins."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

from omegaconf import OmegaConf  # type: ignore[import-not-found]

from passband.curriculum import Curriculum, Id
from passband.curriculum.builds import read_build
from passband.curriculum.feed import Feed
from passband.curriculum.rules import rules_for
from passband.curriculum.solved import Solved
from passband.errors import PassbandError
from passband.types import USABLE, Content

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
        self._seed, self._rules = options.pop("seed", config.data.get("seed") or 0), options
        rules_for(self._preset, **self._rules)
        self.rows: dict[Id, int] = {}
        self._begun = False

    @classmethod
    def current(cls) -> "VerlRun":
        if cls.latest is None:
            raise PassbandError(f"passband's plug-ins for verl also need {CALLBACK} and trainer.use_v1=true.")
        return cls.latest

    def start(self, ids: Sequence[Id], texts: Sequence[Content]) -> None:
        """Make the curriculum, over the rows that are left after verl's own filtering."""
        options = {"recipe": self._preset, "texts": texts, **self._rules}
        build = read_build(str(self._build), USABLE) if self._build else None
        if build:
            if set(ids).isdisjoint(build.ids):
                raise PassbandError(
                    f"No row of data.train_files, such as {ids[0]!r}, is a prompt of the build {self._build}. "
                    f"Make the files with `passband export {self._build} --format verl`."
                )
            options["measured"] = build.measured
            if self._preset == "static":
                options.setdefault("keep", build.band)
        if len(ids) < self.config.data.train_batch_size:
            raise PassbandError(
                f"data.train_batch_size is {self.config.data.train_batch_size}, and there are {len(ids)} prompts. "
                "Use a smaller batch, a larger pool or a higher data.max_prompt_length."
            )
        curriculum = Curriculum(ids, self.config.actor_rollout_ref.rollout.n, self._seed, **options)
        curriculum.source = build and build.source
        self.feed = Feed(curriculum, self._solved, f"{SETTINGS}.")
        self.rows = {id: row for row, id in enumerate(ids)}

    def begin_once(self, step: int) -> None:
        """verl has no hook for the start of training, so the record begins with the first step that is sampled."""
        if not self._begun:
            trainer, self._begun = self.config.trainer, True
            moved = Path(trainer.resume_from_path) if trainer.resume_mode == "resume_path" else None
            self.feed.begin(trainer.default_local_dir, step - 1, moved, name="verl", version=version("verl"))
