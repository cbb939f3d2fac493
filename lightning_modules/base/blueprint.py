"""What a method is built from."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from disentext import migrations
from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.config import DataConfig
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.lightning_modules.options import Config, Options
from disentext.styles import Styles

WORD_SETS = ("stop_words", "style_words", "marks")
PLAIN_FIELDS = (
    *("max_length", "longest", "pretrained", "parallel"),
    *("origin", "pairs", "described", "subwords"),
)


@dataclass
class Blueprint(Config):
    """All that a module needs besides its weights: its config, and what its corpus is like.

    Only `pairs` holds sentences of the corpus.
    """

    styles: Styles
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    max_length: int  # Training sentences were cut to this many tokens...
    longest: int  # ...and the longest had this many.
    stop_words: frozenset[str]
    style_words: frozenset[str]
    pretrained: dict[str, str | None]  # Each model's commit, by name.
    marks: frozenset[str]  # What the corpus shows to be style, and so no fact.
    parallel: bool  # Whether its corpus has pairs.
    # Its title, its corpus's name and fingerprint, and the code that built it, as in run.json.
    origin: dict[str, Any]
    sides: Sequence[str] = ()  # What its one attribute's styles are found to be, as in `kinds`.
    # Example rewrites from its corpus, for a writer. Each is a source, an output and a target.
    pairs: list[list[str]] = field(default_factory=list)
    described: str = ""  # The style that a description without a name is of.
    subwords: str | None = None  # A tokeniser that was learnt from its corpus, as JSON.

    @property
    def words(self) -> Sequence[str]:
        """The vocabulary's words, in the order of their ids."""
        return self.vocabulary.words

    def stored(self) -> dict[str, Any]:
        """Plain values only, so that a checkpoint loads without running any code."""
        return {
            "format": migrations.FORMAT,
            "config": self.to_dict(),
            **self.styles.to_dict(),
            "tokenizer": asdict(self.tokenizer),
            "vocabulary": list(self.words),
            "sides": list(self.sides),
            **{name: sorted(getattr(self, name)) for name in WORD_SETS},
            **{name: getattr(self, name) for name in PLAIN_FIELDS},
        }

    @classmethod
    def from_stored(cls, values: Mapping[str, Any], options: type[Options]) -> Self:
        """The inverse of `stored`, for a method whose `loss` section is of the class `options`."""
        config = migrations.for_options(values["config"], options)
        types = {"data": DataConfig, "model": ModelConfig, "loss": options, "train": TrainConfig}
        word_sets: dict[str, Any] = {name: frozenset(values[name]) for name in WORD_SETS}
        return cls(
            **config | {section: kind(**config[section]) for section, kind in types.items()},
            styles=Styles.from_dict(values),
            tokenizer=Tokenizer(**values["tokenizer"]),
            vocabulary=Vocabulary(values["vocabulary"]),
            sides=values["sides"],
            **word_sets,
            **{name: values[name] for name in PLAIN_FIELDS},
        )
