"""What a method is built from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Self

from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.errors import require_at_least
from disentext.styles import Styles

WITHHELD = "<unk-"  # Begins what stands in an export for a private word. No token of a text does.


class StoredVocabulary(Vocabulary):
    """A stored model's vocabulary, from which an export may have withheld words."""

    def text(self, ids: Iterable[int], source: str = "") -> str:
        """The text of some ids, in which a withheld word is filled in as an unknown one is."""
        unknown = self.tokens.unk
        ids = (unknown if self.words[i].startswith(WITHHELD) else i for i in ids)
        return super().text(ids, source)


@dataclass
class Options:
    """A method's own settings: the `loss` section of a config. No number may be negative."""

    # Those that training does not use. They can change without training again.
    rewriting: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        numbers = (f.name for f in fields(self) if isinstance(getattr(self, f.name), int | float))
        require_at_least(0, self, *numbers)

    @property
    def last_beta(self) -> float:
        return 1.0


@dataclass
class AnnealedOptions(Options):
    """Of a method whose extra losses are weighed by β."""

    beta: float = 1.0  # Where its annealing ends.
    beta_warmup: float = 0.25  # The share of training over which it rises.

    @property
    def last_beta(self) -> float:
        return self.beta

    def cooled(self, beta: float, last: float) -> float:
        """A temperature that falls from 1 to `last` as β rises."""
        return 1 + beta / (self.beta or 1) * (last - 1)


@dataclass
class Blueprint:
    """All that a module needs besides its options and weights. It holds no sentence."""

    method: str  # The name of its preset, or else of its class.
    seed: int
    model: ModelConfig
    train: TrainConfig
    styles: Styles
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    max_length: int  # Training sentences were cut to this many tokens...
    longest: int  # ...and the longest had this many.
    stop_words: frozenset[str] = field(default_factory=frozenset)
    style_words: frozenset[str] = field(default_factory=frozenset)
    pretrained: dict[str, str | None] = field(default_factory=dict)  # Each model's commit, by name.
    marks: frozenset[str] = frozenset()  # What the corpus shows to be style, and so no fact.
    parallel: bool = False  # Whether its corpus has pairs.
    sides: Sequence[str] = ()  # What its one attribute's styles are found to be, as in `kinds`.
    # Its profile, its corpus and the code that built it, by which it is scored and labelled.
    origin: dict[str, Any] = field(default_factory=dict)

    @property
    def words(self) -> Sequence[str]:
        return self.vocabulary.words

    @property
    def learning_rate(self) -> float:
        return self.train.learning_rate

    @property
    def clip(self) -> float | None:
        return self.train.clip

    def summary(self) -> dict[str, Any]:
        """What loggers show. The length of a run and its batches are not the module's to say."""
        train = {name: getattr(self.train, name) for name in ("learning_rate", "decay", "clip")}
        return {
            "method": self.method,
            "seed": self.seed,
            "model": asdict(self.model),
            "train": train,
            "styles": list(self.styles),
        }

    def to_dict(self) -> dict[str, Any]:
        """Plain values only, so that a checkpoint loads without running any code."""
        return self.summary() | {
            **self.styles.to_dict(),
            "train": asdict(self.train),
            "tokenizer": asdict(self.tokenizer),
            "vocabulary": list(self.words),
            "max_length": self.max_length,
            "longest": self.longest,
            "stop_words": sorted(self.stop_words),
            "style_words": sorted(self.style_words),
            "pretrained": self.pretrained,
            "marks": sorted(self.marks),
            "parallel": self.parallel,
            "sides": list(self.sides),
            "origin": self.origin,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "model": ModelConfig(**values["model"]),
            "train": TrainConfig(**values["train"]),
            "styles": Styles.from_dict(values),
            "tokenizer": Tokenizer(**values["tokenizer"]),
            "vocabulary": StoredVocabulary(values["vocabulary"]),
            "stop_words": frozenset(values["stop_words"]),
            "style_words": frozenset(values["style_words"]),
            "marks": frozenset(values.get("marks", ())),
        }
        return cls(**{key: value for key, value in values.items() if key != "attributes"} | parts)
