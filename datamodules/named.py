"""The DataModules by name."""

import os
from typing import Any, ClassVar

from disentext.datamodules.base import CorpusDataModule
from disentext.datamodules.config import BUILT_IN, DataConfig


class _BuiltIn(CorpusDataModule):
    source: ClassVar[str]

    def __init__(
        self, batch_size: int | None = None, *, seed: int | None = None, **options: Any
    ) -> None:
        super().__init__(DataConfig(self.source, **options), batch_size, seed)


class YelpDataModule(_BuiltIn):
    """Negative and positive Yelp reviews. `options` are the fields of `DataConfig`."""

    source = "yelp"


class AmazonDataModule(_BuiltIn):
    """Negative and positive Amazon reviews. `options` are the fields of `DataConfig`."""

    source = "amazon"


class PersonalityCaptionsDataModule(_BuiltIn):
    """Captions with a negative or positive personality or, with `all_traits=True`, one of 215."""

    source = "personality"


class CEBaBDataModule(_BuiltIn):
    """Short reviews with four attributes: the sentiment of food, service, ambiance and noise."""

    source = "cebab"


class ToyDataModule(_BuiltIn):
    """A small synthetic corpus of reviews, which needs no download."""

    source = "toy"


class TextDataModule(CorpusDataModule):
    """Your own labelled text: a file, a folder or a Hugging Face dataset.

    `options` are the fields of `DataConfig`, such as `text_column` and `label_column`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        batch_size: int | None = None,
        *,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        source = os.fspath(path)
        source = f"./{source}" if source in BUILT_IN else source  # A folder may be named "yelp".
        super().__init__(DataConfig(source, **options), batch_size, seed)
