"""The dataset, which hands verl the curriculum's prompts whichever rows it asks for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from verl.utils.dataset.rl_dataset import RLHFDataset

from passband.curriculum import Id
from passband.errors import PassbandError
from passband.history.formats import content_of
from passband.pools.ids import UniqueNames, hashed_id
from passband.types import Content
from passband.verl.feed import KEY, VerlRun


class Dataset(RLHFDataset):  # type: ignore[misc]
    """For `data.custom_cls`. verl makes its validation set with the same class, and that one is left as it is."""

    def __init__(self, data_files: Any, *args: Any, **kwargs: Any) -> None:
        run = VerlRun.current()
        # Training's comes first, which matters when both have the same files.
        trains = not run.rows and data_files == run.config.data.train_files
        super().__init__(data_files, *args, **kwargs)
        self._run = run if trains else None
        if trains:
            texts = [
                content_of(prompt)
                for prompt in self.dataframe.select_columns(self.prompt_key)[:][self.prompt_key]
            ]
            run.start(_ids(self.dataframe, texts), texts, _domains(self.dataframe, bool(run.mix)))

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        if self._run is None:
            return [self[index] for index in indices]
        rows = []
        for id in self._run.feed.draw(len(indices), ahead=self._run.config.data.train_batch_size):
            rows.append(self[self._run.rows[id]])
            rows[-1]["extra_info"][KEY] = id
        return rows

    # verl's data loader saves this in each checkpoint's data.pt, before the checkpoint counts as finished.
    def state_dict(self) -> dict[str, Any]:
        return self._run.feed.state_dict() if self._run else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._run:
            self._run.feed.load_state_dict(state)


def _flat(data: Any, *columns: str) -> Any:
    """Those of these columns that the data has, with each field of a struct as `column.field`."""
    present = [name for name in columns if name in data.column_names]
    return data.select_columns(present).with_format("arrow")[:].flatten()


def _domains(data: Any, needed: bool) -> list[str] | None:
    """`extra_info.domain` or `domain`, if every row names one. Where a mix needs domains, else `data_source`."""
    flat = _flat(data, "extra_info", "domain", "data_source")
    for name in ("extra_info.domain", "domain", *["data_source"] * needed):
        names: list[Any] = flat[name].to_pylist() if name in flat.column_names else [None]
        if all(isinstance(each, str) for each in names):
            return names
    return None


def _ids(data: Any, texts: Sequence[Content]) -> list[Id]:
    """`extra_info.id` or `id`; else `extra_info.index` if it tells the rows apart; else a hash of the prompt."""
    flat = _flat(data, "extra_info", "id")
    for name in ("extra_info.id", "id", "extra_info.index"):
        ids: list[Any] = flat[name].to_pylist() if name in flat.column_names else [None]
        if None in ids:
            continue
        if len(set(ids)) == len(ids):
            return ids
        if name != "extra_info.index":
            raise PassbandError(
                f"data.train_files has the {name} {Counter(ids).most_common(1)[0][0]!r} more than once. "
                "Give each row an id of its own, and list each file once."
            )
    distinct = UniqueNames()
    return [distinct.claim(hashed_id(text)) for text in texts]
