"""The settings of each method: the `loss` section of a config, and the config that holds it.

They stand apart from the methods so that a setting can be checked without importing torch.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from disentext import hub
from disentext.backbone.config import Count, Decoding, ModelConfig, Seed, Share, TrainConfig
from disentext.datamodules.config import DataConfig
from disentext.datamodules.text.kinds import flips_meaning
from disentext.errors import DisentextError, require_at_least, unknown
from disentext.styles import Styles, style_key

FOR_FLIPS = {"rank_odds": 1.5, "rank_repeated": 2.0}  # What `auto` stands for, where it is on.
# The default sentence encoders: of prompt and of erase for English, and of both for the rest.
PROBE_ENCODER = "intfloat/e5-small-v2"
SEARCH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass
class Config:
    """Every setting of one run."""

    method: str  # The name of its preset, or else of its class.
    profile: str
    seed: Seed
    data: DataConfig
    model: ModelConfig
    loss: Any  # The method's `Options`, or a dictionary while its code is not at hand.
    train: TrainConfig

    def to_dict(self) -> dict[str, Any]:
        """The nested, plain values that runs, checkpoints and results store."""
        return asdict(Config(*(getattr(self, setting.name) for setting in fields(Config))))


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
        """Where the annealing of β ends."""
        return 1.0


@dataclass
class AnnealedOptions(Options):
    """The settings of a method whose extra losses are weighed by an annealed β."""

    beta: float = 1.0  # Where its annealing ends.
    beta_warmup: float = 0.25  # The share of training over which it rises.

    @property
    def last_beta(self) -> float:
        return self.beta

    def cooled(self, beta: float, last: float) -> float:
        """A temperature that falls from 1 to `last` as β rises."""
        return 1 + beta / (self.beta or 1) * (last - 1)


@dataclass
class BoundOptions(AnnealedOptions):
    """The settings of IDEL's bound, and of the estimator that computes it."""

    bound: float = 1.0
    estimator_dim: int = 256
    estimator_steps: int = 5
    estimator_rate: float = 1e-3
    bound_moves_style: bool = True  # Otherwise only the content code gives way to the bound.
    fixed_variance: bool = False  # Whether p_σ(s | c) learns only its mean.
    penalty: Literal["club", "l1out", "hsic"] = "club"  # What `bound` weighs. The paper's is CLUB.


@dataclass
class IDELOptions(BoundOptions):
    """The weights of IDEL's losses. The paper weighs every term by 1."""

    kl_style: float = 1.0
    kl_content: float = 1.0
    classifier: float = 1.0
    weigh_faint_style: bool = True  # The classifier weighs more where the text shows little style.
    content_decoder: float = 1.0
    kl_warmup: float = 0.25
    content_decoder_dim: int = 128
    bound_on_means: bool = False  # Bound the codes that transfer uses, not training's noisy ones.
    # For several attributes:
    parts_bound: float = 10.0  # The weight of the bound between the parts of the style code.
    joined_labels: bool = False  # The baseline without parts, whose classes are the combinations.


@dataclass
class DRLSTOptions(Options):
    """DRLST's weights and adversaries. The defaults are the paper's (Section 4.2)."""

    kl_style: float = 0.03
    kl_content: float = 0.03
    mul_style: float = 10.0
    weigh_faint_style: bool = True  # Ours: `mul_style` grows where the text shows little style.
    mul_content: float = 3.0
    adv_style: float = 1.0
    adv_content: float = 0.03
    kl_warmup: float = 0.25
    adversary_rate: float = 1e-3
    adversary_steps: int = 1  # Of the style adversary, for each batch.
    adversary_dim: int = 0  # Its hidden layer; the paper has none.
    bow_stop_words: bool = False  # Whether the bag of words keeps these (Table 6).
    bow_style_words: bool = False
    bow_size: int | None = None  # It has only so many of the commonest words.


@dataclass
class CtrlGenOptions(AnnealedOptions):
    """The weights of CtrlGen's losses. The defaults are the published ones."""

    kl_content: float = 0.4
    attribute: float = 0.1  # λ_c
    independence: float = 0.1  # λ_z
    generated: float = 0.1  # λ_u: the classifier's loss on generated text.
    entropy: float = 0.1  # β
    kl_warmup: float = 0.25
    beta_warmup: float = 0.5  # The three λs rise, and the temperature falls, over this share.
    temperature: float = 0.3  # Where it ends, from 1.
    from_prior: bool = True  # Generate from z ~ p(z), or else from the batch's own codes.
    soft_words: int | None = None  # Soft sentences use only so many of the commonest words.


@dataclass
class CAAEOptions(Options):
    """CAAE's discriminators and noise. The defaults are those of its authors' code."""

    adversary: float = 1.0
    # The adversarial term applies while both discriminator losses are below this.
    gate: float = 1.2
    temperature: float = 0.1
    shuffle: float = 3.0
    discriminator_dim: int = 128
    discriminator_rate: float = 5e-4
    soft_words: int | None = None


@dataclass
class ARAEOptions(Options):
    """ARAE's weights: the authors' times ten, since our likelihood is summed over a sentence."""

    adversary: float = 10.0
    critic: float = 0.1
    gradient_penalty: float = 0.1
    noise: float = 0.1
    critic_steps: int = 5
    adversary_rate: float = 1e-4


@dataclass
class BTOptions(AnnealedOptions):
    """The weights of BT's two losses, and the noise that its input gets."""

    denoising: float = 1.0
    back_translation: float = 1.0
    kl_content: float = 0.05
    kl_warmup: float = 0.25
    # Back-translation rises over this share of training: the first rewrites are noise, and
    # restoring sentences from them teaches the decoder to ignore the code.
    beta_warmup: float = 0.5
    shuffle: float = 3.0
    drop: float = 0.1
    blank: float = 0.1
    temperature: float = 0.7
    translated: int | None = None  # How many of a batch are back-translated, if not all.


@dataclass
class FuOptions(Options):
    """The settings of the style adversary of Style-Embedding and Multi-Decoder."""

    adversary: float = 1.0
    adversary_dim: int = 0
    adversary_rate: float = 1e-3


@dataclass
class DRGOptions(Options):
    """How Delete-Retrieve-Generate finds attribute markers, and how many it retrieves."""

    salience: float = 15.0
    markers: int = 7000  # For each style.
    index_size: int = 40_000  # How many training sentences can be retrieved.
    neighbours: int = 10
    marker_noise: float = 0.1
    rewriting = ("neighbours",)


@dataclass
class CycleRLOptions(Options):
    """The settings of Cycle-RL's two stages, and of its reward."""

    pretraining: float = 0.5  # The share of training before the cycle begins.
    harmonic_weight: float = 0.5  # The reward's β.
    neutraliser_rate: float = 1e-3
    rewarded: int | None = None  # How many of a batch go round the cycle, if not all.


@dataclass
class BackTranslateOptions(AnnealedOptions):
    """BackTranslate's translator, and the classifier that guides its decoders."""

    translator: str = "google-t5/t5-small"  # A sequence-to-sequence model, by name or folder.
    instruction: str = "translate English to French: "  # It goes before each sentence.
    classifier: float = 1.0  # λ_c
    beta_warmup: float = 0.5  # λ_c rises, and the temperature falls, over this share of training.
    temperature: float = 0.3  # Where it ends, from 1.
    crossed: bool = False  # Classify what another style's decoder writes, not the sentence's own.
    classified: int | None = None  # How many of a batch are written softly, if not all.
    soft_words: int | None = None


@dataclass
class IDELPlusOptions(Options):
    """The weights of IDEL+'s losses, and of its search for an edit."""

    classifier: float = 3.0
    language_model: float = 1.0
    reader_dropout: float = 0.15  # The share of words that training hides from the classifier.
    # The rest shape the search. A cut removes the words with at least this share of the
    # strongest one's evidence; the last share gives the content code.
    shares: Annotated[list[Share], Field(min_length=1)] = field(
        default_factory=lambda: [1.0, 0.45, 0.2]
    )
    widen: bool = True  # Also try cuts that take in neighbouring words.
    beam: int = 4
    rank_style: float = 14.0
    rank_fluency: float = 0.5
    rank_edits: float = 3.0
    rank_meaning: float = 0.8
    rewriting = (
        "shares",
        "widen",
        "beam",
        "rank_style",
        "rank_fluency",
        "rank_edits",
        "rank_meaning",
    )


@dataclass
class RankOptions(Options):
    """The weights by which `idel-pretrained` ranks its drafts."""

    rank_style: float = 4.0
    rank_likelihood: float = 0.5
    rank_lost: float = 3.0
    rank_invented: float = 1.5
    # The log-odds of the style. Unlike `rank_style`, they tell a whole change from half a one.
    # auto, here and below, is on only where the style flips the meaning, which takes more edits.
    rank_odds: float | Literal["auto"] = 0.0
    rank_repeated: float | Literal["auto"] = 0.0  # For each word that only a draft says twice.

    def for_sides(self, sides: Sequence[str]) -> Self:
        """These weights with a number for each `auto`, by whether the styles flip the meaning."""
        weights = FOR_FLIPS if flips_meaning(sides) else dict.fromkeys(FOR_FLIPS, 0.0)
        return replace(self, **{k: v for k, v in weights.items() if getattr(self, k) == "auto"})


@dataclass
class PromptOptions(Options):
    """The language model that writes drafts, and what it is shown."""

    attempts: Count = 3  # At most. The first is one draft, and a text that passes gets no more.
    drafts: Count = 1  # In each later attempt.
    writer: str = "HuggingFaceTB/SmolLM3-3B"  # A causal model, by name or folder.
    served: bool = False  # Whether `writer` names a model on the server at OPENAI_BASE_URL.
    # Each is a source, an output and a target.
    examples: list[list[str]] = field(default_factory=list)
    describe: list[str] = field(default_factory=list)  # Each is "HOW" or "STYLE=HOW".
    avoid: float = 1.5  # How much the writer is steered from tokens that mark the other styles.

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(len(example) != 3 for example in self.examples):
            raise DisentextError("each of the examples must be a source, an output and a target")

    def counts(self, decoding: Decoding) -> list[int]:
        """How many drafts each attempt writes."""
        if decoding.strategy == "greedy" and self.attempts > 1:
            return [1, *[self.drafts] * (self.attempts - 1)]
        return [decoding.beam_size if decoding.strategy == "beam" else self.drafts]

    def check_examples(self, styles: Styles) -> None:
        """Refuse an example whose target is none of the styles."""
        for *_, target in self.examples:
            if styles.several and styles[styles.find(target)] in styles.choices:
                continue
            if style_key(target) not in map(style_key, styles.choices):
                raise unknown("style of an example", target, styles.choices)

    def writers_commit(self) -> dict[str, str | None]:
        """The writer's name with today's commit of it. A served one has none."""
        return {self.writer: None if self.served else hub.commit(self.writer)}


@dataclass
class PromptAloneOptions(PromptOptions):
    """The settings of `prompt`, whose classifier also reads a pretrained encoder's embeddings."""

    # Its embeddings help to judge drafts. auto: the default for the corpus's language.
    encoder: str | None = "auto"
    encoder_prompt: bool = True  # Whether texts follow the prompt that the encoder asks for.
    rewriting = tuple(option.name for option in fields(PromptOptions))  # Training uses none.

    def encoder_for(self, language: str) -> str | None:
        """The encoder's name, with `auto` resolved for a language."""
        usual = PROBE_ENCODER if language == "en" else MULTILINGUAL
        return usual if self.encoder == "auto" else self.encoder


@dataclass
class IDELPretrainedOptions(PromptOptions, RankOptions, BoundOptions):
    """The settings of `idel-pretrained`. Those up to `fixed_variance` are as in `IDELOptions`."""

    kl_style: float = 2.0
    classifier: float = 20.0
    bound: float = 2.0
    beta_warmup: float = 0.05
    kl_warmup: float = 0.1
    estimator_steps: int = 2
    bound_moves_style: bool = False
    fixed_variance: bool = True
    lesson_tokens: int = 12_000  # Of the training sentences that the writer rewrites.
    lessons_per_step: int = 8  # The pairs of a sentence and its rewrite that join each batch.
    no_content: float = 0.06  # The share of sentences written from the style alone, for `generate`.
    drafts: Count = 4
    attempts: Count = 2
    rewriting = ("drafts", "attempts", *(option.name for option in fields(RankOptions)))


@dataclass
class EraseOptions(Options):
    """Which eraser is fitted, to which encoder's embeddings."""

    eraser: Literal["none", "leace", "transport", "bound"] = "transport"
    encoder: str = "auto"  # By name or folder. auto: the default for the corpus's language.
    encoder_prompt: bool = True  # Whether texts follow the prompt that the encoder asks for.
    remove: str | None = None  # Attributes by name or number, as in "food,noise". None is all.
    sentences: Annotated[int, Field(ge=2)] = 20_000  # The most that the eraser is fitted to.
    probe_sentences: Annotated[int, Field(ge=2)] = 7500  # The most that the probes learn from.

    def encoder_for(self, language: str) -> str:
        """The encoder's name, with `auto` resolved for a language."""
        usual = SEARCH_ENCODER if language == "en" else MULTILINGUAL
        return usual if self.encoder == "auto" else self.encoder
