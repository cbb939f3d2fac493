"""The settings of the networks, of training and of decoding."""

from dataclasses import dataclass
from typing import Literal

from disentext.errors import DisentextError, require_at_least, require_share, unknown

Cell = Literal["lstm", "gru"]
# By name, so that reading settings imports no network.
BACKBONES = {
    "rnn": "disentext.backbone.rnn.RNNBackbone",
    "pretrained": "disentext.backbone.pretrained.PretrainedBackbone",
}


@dataclass
class ModelConfig:
    cell: Cell = "lstm"
    vectors: str = "word2vec"  # Or "glove", "random", or a file in GloVe's text format.
    freeze_vectors: bool = False
    embedding_dim: int = 128
    encoder_dim: int = 128  # In each direction.
    attention_heads: int = 0  # Without heads, the encoder's summary is its final states alone.
    positions: bool = False  # Bind words to their places on the way in and out of the code.
    style_dim: int = 16
    content_dim: int = 128
    variational: bool = True  # Gaussian codes, or deterministic ones.
    decoder_dim: int = 256
    decoder_layers: int = 1
    softmax: Literal["exact", "adaptive"] = "adaptive"
    dropout: float = 0.0
    word_dropout: float = 0.0  # The share of the decoder's input words that training hides.
    word_swap: float = 0.0  # The share of words that training swaps before reading the content.
    # It also swaps the words that are this many times as frequent in one style as in the others.
    # auto: 3, or less where milder words carry the style.
    swap_salience: float | Literal["auto"] | None = None
    stray_discount: float = 0.0  # The share of such a word's loss that is waived in the others.
    backbone: str = "rnn"
    # The pretrained backbone takes its widths and word vectors from this model, a name or folder.
    pretrained: str = "facebook/bart-base"
    pretrained_layers: int | None = None  # Keep only so many, of the encoder and of the decoder.
    pretrained_bf16: bool = True  # Multiply its frozen weights in bfloat16, on a CPU that has it.
    adapter_rank: int = 32

    def __post_init__(self) -> None:
        if self.backbone not in BACKBONES:
            raise unknown("backbone", self.backbone, BACKBONES)
        require_at_least(1, self, "embedding_dim", "encoder_dim", "style_dim", "content_dim")
        require_at_least(1, self, "decoder_dim", "decoder_layers")
        require_at_least(1, self, "pretrained_layers", "adapter_rank")
        require_at_least(0, self, "attention_heads")
        if self.swap_salience != "auto":
            require_at_least(1, self, "swap_salience")
        require_share(self, "dropout", "word_dropout", "word_swap", "stray_discount")
        if self.attention_heads and 2 * self.encoder_dim % self.attention_heads:
            raise DisentextError("attention_heads must divide twice encoder_dim")


@dataclass
class TrainConfig:
    epochs: int = 20
    max_steps: int | None = None  # Ends a run before its epochs are over.
    batch_size: int = 128  # Of all devices together.
    bucket: int = 16  # How many batches are sorted by length together.
    learning_rate: float = 1e-3
    decay: float = 0.0  # The share of the run, at its end, over which the rate falls to zero.
    clip: float | None = None  # The largest gradient norm.
    precision: Literal["auto", "32", "bf16"] = "auto"  # auto: bf16 on a GPU that has it.
    # Steps of fixed shapes, replayed as CUDA graphs. auto: for the methods proven on a card.
    capture: Literal["auto", "on", "off"] = "auto"
    validations: int = 10
    dev_size: int = 4000  # At most this many dev sentences are used.
    style_sample: int | None = None  # How many training sentences the style means come from.
    log_every: int = 50
    checkpoint_every: int = 1000  # Batches...
    checkpoint_minutes: float = 5.0  # ...or this long, whichever comes first.
    sentences: int | None = None  # Train on a fixed sample of this many, balanced over styles.

    def __post_init__(self) -> None:
        require_at_least(1, self, "epochs", "max_steps", "batch_size", "bucket", "validations")
        require_at_least(1, self, "dev_size", "style_sample", "log_every", "checkpoint_every")
        require_at_least(1, self, "sentences")
        require_at_least(0, self, "learning_rate", "clip", "checkpoint_minutes")
        require_share(self, "decay")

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
