"""The settings of the networks, of training and of decoding."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt

from disentext.errors import DisentextError, require_at_least, unknown

Cell = Literal["lstm", "gru"]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Share = Annotated[float, Field(ge=0, le=1)]
# By name, so that reading settings imports no network.
BACKBONES = {
    "rnn": "disentext.backbone.rnn.RNNBackbone",
    "transformer": "disentext.backbone.transformer.TransformerBackbone",
    "pretrained": "disentext.backbone.pretrained.PretrainedBackbone",
}


def _as_word(value: object) -> str:
    """Undo YAML's reading of `32` as a number, and of `on` and `off` as booleans."""
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def _as_backbone(name: str) -> str:
    if name not in BACKBONES and "." not in name.removesuffix(".py"):
        raise unknown("backbone", name, [*BACKBONES, "your FILE.CLASS"])
    return name


@dataclass
class ModelConfig:
    """The `model` section of a config: the networks, and the noise that they are trained with."""

    cell: Cell = "lstm"
    vectors: str = "word2vec"  # Or "glove", "random", or a file in GloVe's text format.
    freeze_vectors: bool = False
    embedding_dim: Count = 128
    encoder_dim: Count = 128  # In each direction. In a Transformer, the feed-forward width.
    attention_heads: NonNegativeInt = 0  # Without any, the summary is the final states alone.
    positions: bool = False  # Bind words to their places on the way in and out of the code.
    style_dim: Count = 16
    # A corpus with so many styles gets a wider style code, which is read from another sentence.
    many_styles: Count | None = 10
    content_dim: Count = 128
    variational: bool = True  # Gaussian codes, or deterministic ones.
    decoder_dim: Count = 256  # In a Transformer, the feed-forward width.
    decoder_layers: Count = 1
    softmax: Literal["exact", "adaptive"] = "adaptive"
    dropout: Share = 0.0
    word_dropout: Share = 0.0  # The share of the decoder's input words that training hides.
    word_swap: Share = 0.0  # The share of words that training swaps before reading the content.
    # It also swaps the words that are this many times as frequent in one style as in the others.
    # auto: 3, or less where milder words carry the style.
    swap_salience: Annotated[float, Field(ge=1)] | Literal["auto"] | None = None
    stray_discount: Share = 0.0  # The share of such a word's loss that other styles waive.
    backbone: Annotated[str, AfterValidator(_as_backbone)] = "rnn"
    # The pretrained backbone takes its widths and word vectors from this model, a name or folder.
    pretrained: str = "facebook/bart-base"
    pretrained_layers: Count | None = None  # Keep only so many, of the encoder and of the decoder.
    pretrained_bf16: bool = True  # Multiply its frozen weights in bfloat16, where that is native.
    adapter_rank: Count = 32
    pretrained_encoder: str | None = None  # Another model to encode with.
    subwords: bool = False  # The backbone's own, with capitals, in place of the corpus's words.
    max_subwords: Count = 8000  # For a backbone that learns its subwords from the corpus.
    # The rest are not for the RNN.
    encoder_layers: Count = 2
    content_vectors: Count = 1  # The content code is divided into so many, one for each place.
    gradient_checkpointing: bool = False

    def __post_init__(self) -> None:
        heads = self.attention_heads
        if self.backbone == "rnn" and heads and 2 * self.encoder_dim % heads:
            raise DisentextError("attention_heads must divide twice encoder_dim")
        if self.backbone == "transformer" and (not heads or self.embedding_dim % heads):
            raise DisentextError("attention_heads must divide embedding_dim")
        if self.backbone != "rnn" and self.content_dim % self.content_vectors:
            raise DisentextError("content_vectors must divide content_dim")

    @property
    def pretrained_names(self) -> list[str]:
        """The published models of its backbone: the one that writes, and any that encodes."""
        names = self.pretrained, self.pretrained_encoder
        return list(filter(None, names)) if self.backbone == "pretrained" else []


@dataclass
class TrainConfig:
    """The `train` section of a config: how long a run is, its batches and its optimiser."""

    epochs: Count = 20
    max_steps: Count | None = None  # Ends a run before its epochs are over.
    batch_size: Count = 128  # Of all devices together.
    bucket: Count = 16  # How many batches are sorted by length together.
    learning_rate: NonNegativeFloat = 1e-3
    decay: Share = 0.0  # The share of the run, at its end, over which the rate falls to zero.
    warmup: Share = 0.0  # The share, at its start, over which the rate rises from zero.
    clip: NonNegativeFloat | None = None  # The largest gradient norm.
    # auto: bf16 on a GPU that has it.
    precision: Annotated[Literal["auto", "32", "bf16"], BeforeValidator(_as_word)] = "auto"
    # Steps of fixed shapes, replayed as CUDA graphs. auto: for the methods proven on a card.
    capture: Annotated[Literal["auto", "on", "off"], BeforeValidator(_as_word)] = "auto"
    validations: Count = 10
    dev_size: Count = 4000  # At most this many dev sentences are used.
    style_sample: Count | None = None  # How many training sentences the style means come from.
    log_every: Count = 50
    checkpoint_every: Count = 1000  # Batches...
    checkpoint_minutes: NonNegativeFloat = 5.0  # ...or this long, whichever comes first.
    sentences: Count | None = None  # Train on a fixed sample of this many, balanced over styles.

    def steps(self, batches_per_epoch: int) -> int:
        """How many batches a run with these settings takes."""
        steps = self.epochs * batches_per_epoch
        return min(steps, self.max_steps or steps)


@dataclass(frozen=True)
class Decoding:
    """How to choose words. `beam_size` is for beam search, `temperature` for sampling."""

    strategy: str = "greedy"
    beam_size: int = 5
    temperature: float = 1.0
    seed: int | None = None  # For a served model, which cannot draw from torch's generator.

    def __post_init__(self) -> None:
        if self.strategy not in STRATEGIES:
            raise unknown("decoding", self.strategy, STRATEGIES)
        require_at_least(1, self, "beam_size")
        require_at_least(0.001, self, "temperature")
        for name, most in ("beam_size", 1000), ("temperature", 10**6):
            if getattr(self, name) > most:
                raise DisentextError(f"{name} must be at most {most:,}, not {getattr(self, name)}")


STRATEGIES = ("greedy", "beam", "sample")
GREEDY = Decoding()
