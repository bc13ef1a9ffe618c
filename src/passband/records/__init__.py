"""What a build stores: the ledger, the provenance and the output files."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.records.folder import Folder

__all__ = ["Folder"]
__getattr__ = lazily(__name__, {"folder": ["Folder"]})
