"""Starting a run's curriculum, and refusing the settings that would defeat it."""

from collections.abc import Iterator
from typing import Any

from omegaconf import OmegaConf  # type: ignore[import-not-found]
from verl.trainer.ppo.checkpoint_callback import CheckpointCallback
from verl.utils.import_utils import load_extern_object

from passband.errors import PassbandError
from passband.verl.buffer import replay_buffer
from passband.verl.dataset import Dataset
from passband.verl.feed import SETTINGS, VerlRun


class Callback(CheckpointCallback):  # type: ignore[misc]
    """For `trainer.checkpoint_callback_class`, the one plug-in that verl shows its whole configuration."""

    def __init__(self, config: Any) -> None:
        super().__init__(config=config)
        if problems := list(_conflicts(config)):
            raise PassbandError("\n".join(["The curriculum cannot work with this configuration.", *problems]))
        VerlRun.latest = VerlRun(config)


def _conflicts(config: Any) -> Iterator[str]:
    def setting(name: str) -> Any:
        return OmegaConf.select(config, name)

    def plug_in(name: str) -> Any:
        return (
            load_extern_object(setting(f"{name}.path"), setting(f"{name}.name"))
            if setting(f"{name}.path")
            else None
        )

    def naming(name: str, value: str) -> str:
        return f"Set {name}.path=pkg://passband.verl {name}.name={value}."

    if not setting("trainer.use_v1"):
        yield "verl's older trainer has no replay buffer. Set trainer.use_v1=true."
    if not issubclass(plug_in("data.custom_cls") or object, Dataset):
        yield f"It chooses prompts through the dataset. {naming('data.custom_cls', 'Dataset')}"
    if plug_in(sampler := "trainer.v1.sampler.custom_sampler") is not replay_buffer:
        yield f"It sees rewards through the replay buffer. {naming(sampler, 'replay_buffer')}"
    if setting("data.dataloader_num_workers"):
        yield "Loader processes would draw from copies of it that learn nothing. Set data.dataloader_num_workers=0."
    if setting("actor_rollout_ref.rollout.n") < 2:
        yield "A group needs several rollouts. Set actor_rollout_ref.rollout.n to 2 or more."
    if setting("algorithm.filter_groups.enable"):
        yield f"verl ignores algorithm.filter_groups with a custom buffer. Turn it off, and set {SETTINGS}.refills=10."
    if setting("reward.reward_model.enable") and not setting("reward.reward_model.enable_resource_pool"):
        yield "A colocated reward model scores too late. Set reward.reward_model.enable_resource_pool=true."
    if setting("skip.rollout_tq.enable"):
        yield "Replayed rollouts are not those of the prompts that it chose. Set skip.rollout_tq.enable=false."
