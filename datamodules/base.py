"""The LightningDataModules: one over any corpus, and a subclass for each by name."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader, DistributedSampler

from disentext.backbone.batch import Batch, in_chunks
from disentext.backbone.config import TrainConfig
from disentext.datamodules.batching import Plan, by_length, take
from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError, require_at_least

SPARE = -1  # The row number in a batch that only keeps an idle rank in step.


def is_spare(batch: Batch) -> bool:
    """Whether a batch only keeps an idle rank in step, so that it must not be scored."""
    return bool(batch.rows[0] == SPARE)


def default_seed() -> int:
    """The seed that `pl.seed_everything` has set, or 0."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


class CorpusDataModule(pl.LightningDataModule):
    """Batches of a corpus, shared among the ranks with no sentence repeated.

    Args:
        batch_size: Counts all devices together. The default is that of the model's preset.
        seed: Decides the order of the training sentences. The default is the model's.
    """

    def __init__(
        self, config: DataConfig, batch_size: int | None = None, seed: int | None = None
    ) -> None:
        super().__init__()
        self.config, self.batch_size, self.seed = config, batch_size, seed
        require_at_least(1, self, "batch_size")
        require_at_least(0, self, "seed")

    @cached_property
    def corpus(self) -> Corpus:
        """The prepared corpus, which is downloaded and tokenised on first use."""
        return load_corpus(self.config)

    def use(self, config: DataConfig) -> None:
        """Read the corpus with these options from now on."""
        if config != self.config:
            self.config = config
            vars(self).pop("corpus", None)

    def prepare_data(self) -> None:
        """Download and tokenise the corpus, unless the cache has it."""
        _ = self.corpus

    def setup(self, stage: str | None = None) -> None:
        """Open the prepared corpus, on every rank."""
        _ = self.corpus
        # A batch is a slice of an array, so workers would only add cost.
        warnings.filterwarnings("ignore", ".*does not have many workers")

    def _setting(self, name: str) -> Any:
        """One of the `train` settings of the model that is being run."""
        return getattr(self._blueprint.train if self._blueprint else TrainConfig(), name)

    def train_dataloader(self) -> DataLoader[Batch]:
        """Shuffled batches.

        A batch's sentences depend on its number alone, so a run resumes at the very batch.
        """
        size, seed = self.batch_size or self._setting("batch_size"), self.seed
        if seed is None:
            seed = self._blueprint.seed if self._blueprint else default_seed()
        check_batch_size(size, self._ranks[1])
        train = self.corpus.train
        used = self.corpus.sample(train, self._setting("sentences"))
        plan = Plan(train.lengths[used], size, self._setting("bucket"), seed)
        by_hand = itertools.count()

        def rows(place_in_epoch: int) -> np.ndarray:
            if self.trainer and self.trainer.training:
                return used[plan.rows(self.trainer.fit_loop.total_batch_idx + 1, *self._ranks)]
            return used[plan.rows(next(by_hand))]

        return self._loader(train, plan.per_epoch, rows)

    def val_dataloader(self) -> DataLoader[Batch]:
        """A fixed sample of the dev split, in batches of similar lengths."""
        dev = self.corpus.dev
        rows = self.corpus.dev_rows(self._setting("dev_size"))
        return self._shard(dev, by_length(rows, dev.lengths))

    def test_dataloader(self) -> DataLoader[Batch]:
        """The whole test split, in batches of similar lengths."""
        test = self.corpus.test
        return self._shard(test, by_length(np.arange(len(test)), test.lengths))

    def predict_dataloader(self) -> DataLoader[Batch]:
        """The test set in its own order. Each rank takes one stretch of it."""
        rank, ranks = self._ranks
        share = np.array_split(np.arange(len(self.corpus.test)), ranks)[rank]
        batches = in_chunks(share, self.batch_size or self._setting("batch_size"))
        return self._loader(self.corpus.test, len(batches), batches.__getitem__)

    def training_sample(self, limit: int | None) -> Iterator[Batch]:
        """This rank's part of a fixed sample of the training split."""
        train, (rank, ranks) = self.corpus.train, self._ranks
        batches = by_length(self.corpus.sample(train, limit), train.lengths)
        return map(self._batch_maker(train), batches[rank::ranks])

    def _shard(self, split: Split, batches: Sequence[np.ndarray]) -> DataLoader[Batch]:
        """Ranks take whole batches, so they compute just what one process would.

        A rank left without any gets a spare one: Lightning would skip the hooks of an idle rank,
        and the others would wait for it for ever.
        """
        rank, ranks = self._ranks
        share = batches[rank::ranks] or [np.array([SPARE])]
        return self._loader(split, len(share), share.__getitem__)

    def _loader(
        self, split: Split, count: int, rows: Callable[[int], np.ndarray]
    ) -> DataLoader[Batch]:
        """`count` batches, where `rows(i)` gives this rank's rows of batch `i`."""
        places: Any = range(count)
        batch_of = self._batch_maker(split)

        def batch_at(place: Any) -> Batch:
            return batch_of(rows(place))

        return _Loader(
            places,
            batch_size=None,
            # It takes every batch in order, and its class tells Lightning not to shard them again.
            sampler=DistributedSampler(places, num_replicas=1, rank=0, shuffle=False),
            collate_fn=batch_at,
            pin_memory=bool(self.trainer and self.trainer.strategy.root_device.type == "cuda"),
        )

    def _batch_maker(self, split: Split) -> Callable[[np.ndarray], Batch]:
        """A function from rows of a split to their batch, in the tokens of the model being run."""
        tokens = self.corpus.vocabulary.tokens
        if self._blueprint and self._blueprint.model.subwords:
            module: Any = self.trainer and self.trainer.lightning_module
            split, tokens = module.spelt(self.corpus, split), module.tokens

        def batch_of(rows: np.ndarray) -> Batch:
            if rows[0] == SPARE:
                return Batch.of([[tokens.unk]], rows=rows, tokens=tokens)
            return take(split, rows, tokens)

        return batch_of

    @property
    def _blueprint(self) -> Any:
        return getattr(self.trainer and self.trainer.lightning_module, "blueprint", None)

    @property
    def _ranks(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)


def check_batch_size(batch_size: int, ranks: int) -> None:
    """Refuse fewer than two sentences a device, since some losses compare a device's sentences."""
    if ranks > 1 and batch_size < 2 * ranks:
        raise DisentextError(
            f"{ranks} devices share each batch, so train.batch_size must be at least {2 * ranks}"
        )


class _Loader(DataLoader[Batch]):
    """Tells Lightning that it resumes. The Trainer's count of batches is all the state it needs."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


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
