"""Corpora, from files or downloads to batches, with a LightningDataModule for each."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from disentext.datamodules.base import (
        AmazonDataModule,
        CEBaBDataModule,
        PersonalityCaptionsDataModule,
        TextDataModule,
        ToyDataModule,
        YelpDataModule,
    )

__all__ = [
    "AmazonDataModule",
    "CEBaBDataModule",
    "PersonalityCaptionsDataModule",
    "TextDataModule",
    "ToyDataModule",
    "YelpDataModule",
]


def __getattr__(name: str) -> Any:
    """Lightning takes seconds to import, and reading a file should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from disentext.datamodules import base

    return getattr(base, name)
