"""Datasets on the Hugging Face Hub, pinned to a commit."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from passband.errors import PassbandError, require_extra
from passband.pools.folders import license_of, pick_splits
from passband.recipe import Source


class Download(NamedTuple):
    files: dict[str, Path]
    """By their names in the repository."""
    commit: str
    config: str
    split: str
    license: str | None


def download(source: Source, role: str) -> Download:
    """Fetch one configuration's split.

    `datasets` says which files that is. passband reads them itself, since `datasets` would turn a gold
    of `007` into 7.
    """
    require_extra("hub", f"Reading {source.path}", "datasets")
    import datasets
    from huggingface_hub import HfApi, hf_hub_download

    name, _, revision = source.path.removeprefix("hf:").partition("@")
    try:
        info = HfApi().dataset_info(name, revision=source.revision or revision or None, timeout=30)
        commit = str(info.sha)
        builder = datasets.load_dataset_builder(info.id, source.config, revision=commit)
        urls = {str(split): files for split, files in builder.config.data_files.items()}
        splits = pick_splits(urls, source, role)
        paths = [unquote(url.partition(f"@{commit}/")[2]) for split in splits for url in urls[split]]
        files = {p: Path(hf_hub_download(info.id, p, repo_type="dataset", revision=commit)) for p in paths}
    except PassbandError:
        raise
    except Exception as error:  # the Hub's client, its HTTP library and `datasets` share no base class
        raise PassbandError(
            f"Cannot fetch {source.path}: {str(error).strip() or type(error).__name__}\n"
            f"Check the name and the network, and HF_TOKEN for a private or gated dataset. Options go after "
            f"the name, as in hf:{name}::config=CONFIG::split=SPLIT::revision=BRANCH"
        ) from None
    return Download(files, commit, builder.config.name, "+".join(splits), license_of(info.card_data))
