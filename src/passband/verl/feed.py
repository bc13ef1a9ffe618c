"""What goes between a curriculum and verl's trainer: prompts one way, outcomes the other."""

from collections import deque
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

from omegaconf import OmegaConf  # type: ignore[import-not-found]

from passband._support.logging import log
from passband.curriculum import Curriculum, Group, Id, TrainingLog
from passband.curriculum.builds import read_build
from passband.curriculum.log import FOLDER
from passband.curriculum.rules import rules_for
from passband.errors import PassbandError
from passband.history.solved import Solved
from passband.types import USABLE, Content

KEY = "passband_id"
"""The key in `extra_info` that carries a prompt's id to its rollouts. verl's own `uid` is new at every draw."""
SETTINGS = "+trainer.v1.sampler.sampler_kwargs"
CALLBACK = "trainer.checkpoint_callback_class=passband.verl.Callback"


class Feed:
    """One run's curriculum and record.

    verl makes the callback, the replay buffer and the dataset in that order, in one process, and tells none of them
    about the others. They meet in `Feed.current()`.
    """

    latest: ClassVar["Feed | None"] = None

    def __init__(self, config: Any) -> None:
        options: Any = OmegaConf.to_container(config.trainer.v1.sampler.sampler_kwargs, resolve=True)
        self.config = config
        self.solved = Solved.of(
            **{name: options.pop(name) for name in Solved.model_fields if name in options}
        )
        self._build, self._recipe = options.pop("build", None), options.pop("recipe", "default")
        self._seed, self._rules = options.pop("seed", config.data.get("seed") or 0), options
        rules_for(self._recipe, **self._rules)
        self.step = 1
        """The step that prompts are now drawn for."""
        self.rows: dict[Id, int] = {}
        self._drawn: deque[Id] = deque()
        self._record: TrainingLog | None = None
        self._restored = False

    @classmethod
    def current(cls) -> "Feed":
        if cls.latest is None:
            raise PassbandError(f"passband's plug-ins for verl also need {CALLBACK} and trainer.use_v1=true.")
        return cls.latest

    def start(self, ids: Sequence[Id], texts: Sequence[Content]) -> None:
        """Make the curriculum, over the rows that are left after verl's own filtering."""
        options = {"recipe": self._recipe, "texts": texts, **self._rules}
        build = read_build(str(self._build), USABLE) if self._build else None
        if build:
            if set(ids).isdisjoint(build.ids):
                raise PassbandError(
                    f"No row of data.train_files, such as {ids[0]!r}, is a prompt of the build {self._build}. "
                    f"Make the files with `passband export {self._build} --format verl`."
                )
            options["measured"] = build.measured
            if self._recipe == "static":
                options.setdefault("keep", build.band)
        if len(ids) < self.config.data.train_batch_size:
            raise PassbandError(
                f"data.train_batch_size is {self.config.data.train_batch_size}, and there are {len(ids)} prompts. "
                "Use a smaller batch, a larger pool or a higher data.max_prompt_length."
            )
        self.curriculum = Curriculum(ids, self.config.actor_rollout_ref.rollout.n, self._seed, **options)
        self.curriculum.source = build and build.source
        self.rows = {id: row for row, id in enumerate(ids)}

    def draw_ahead(self, count: int) -> None:
        """verl may fetch prompts one by one, and choosing them together is much cheaper."""
        while (missing := count - len(self._drawn)) > 0:
            self._drawn.extend(self.curriculum.sample(min(missing, len(self.curriculum)), step=self.step))

    def take(self, count: int) -> list[Id]:
        if len(self._drawn) < count:
            self.draw_ahead(max(count, self.config.data.train_batch_size))
        return [self._drawn.popleft() for _ in range(count)]

    def begin_step(self, step: int) -> None:
        self.step = step
        if self._record:
            return
        trainer = self.config.trainer
        if step > 1 and not self._restored:
            log.warning("The checkpoint was saved without a curriculum, so this one starts afresh.")
        facts = {"name": "verl", "version": version("verl"), **self.solved.model_dump()}
        moved = (
            Path(trainer.resume_from_path).parent / FOLDER if trainer.resume_mode == "resume_path" else None
        )
        self._record = TrainingLog(Path(trainer.default_local_dir, FOLDER), self.curriculum, facts)
        self._record.begin(step - 1, moved if moved and moved.is_dir() else None)

    def record(self, groups: Sequence[Group]) -> None:
        if self._record:
            self._record.write(groups)
            # verl has no hook for the end of training.
            self._record.save()

    def state_dict(self) -> dict[str, Any]:
        return {"curriculum": self.curriculum.state_dict(), "step": self.step, "drawn": list(self._drawn)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.curriculum.load_state_dict(state["curriculum"])
        self.step, self._restored = state["step"], True
        self._drawn = deque(id for id in state["drawn"] if id in self.rows)
