"""A method that writes text: it gives two codes, rewrites a batch, and is validated."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding, ModelConfig
from disentext.backbone.decoding import Bounds
from disentext.backbone.encoder import Code
from disentext.backbone.interface import make_backbone
from disentext.callbacks.validation import Validated
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.vectors import word_vectors
from disentext.inference.raw import RawSentence
from disentext.inference.rewriter import evaluating
from disentext.lightning_modules.base.coder import Coder
from disentext.lightning_modules.base.noise import ContentNoise
from disentext.lightning_modules.base.parts import Parts
from disentext.lightning_modules.base.raw_text import also_for_text, as_model
from disentext.styles import OPEN, Named

SHARPNESS = 4  # The log-odds of a style, at its own mean code.
SLACK = 6  # A rewrite may be this many tokens longer than its source.


class TransferModule(Coder):
    writes_text = True
    protocol: ClassVar[str] = "mean"  # Its paper transfers to a style's "mean" or an "example".
    generates_by_sampling: ClassVar[bool] = False  # Whatever the decoding asks for.
    draws_content: ClassVar[bool] = False  # Whether it generates from a prior over content codes.
    style_vectors: Tensor  # The code that stands for each style.

    # Construction

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in {"encode", "generate"} & vars(cls).keys():
            setattr(cls, name, also_for_text(vars(cls)[name]))

    def build_networks(self) -> None:
        blueprint, model = self.blueprint, self.blueprint.model
        self.tokens = blueprint.vocabulary.tokens
        self.parts = Parts(self.styles, [model.style_dim] * len(self.styles.attributes))
        model = replace(model, style_dim=sum(self.parts.widths))
        revision = blueprint.pretrained.get(model.pretrained)
        self.backbone = make_backbone(model, self.tokens, len(blueprint.words), revision)
        self.embedding = self.backbone.embedding
        self.register_buffer("style_vectors", torch.zeros(len(self.styles), model.style_dim))
        self.content_noise = ContentNoise(model, self.tokens, len(blueprint.words))
        self.dev_scores = {}
        self._style_vectors_lag = True  # Behind the weights.
        self.register_load_state_dict_post_hook(_after_loading)
        self.build(model)

    def start_from(self, corpus: Corpus) -> None:
        self.load_word_vectors(corpus)
        self.study(corpus.train)

    def load_word_vectors(self, corpus: Corpus) -> None:
        with torch.random.fork_rng(devices=[]):  # Loading a pretrained model draws numbers.
            vectors = word_vectors(self.blueprint.model, corpus)
        if vectors is not None:
            self.backbone.load_word_vectors(vectors)

    # What a method defines

    def build(self, model: ModelConfig) -> None:
        """Ask `self.backbone` for encoders and decoders, and add the method's own heads."""
        raise NotImplementedError

    def study(self, train: Split) -> None:
        """Fill buffers with statistics of the training split, once, before training."""

    def weights_loaded(self) -> None:
        """Forget whatever was worked out from the weights that have just been replaced."""
        self._style_vectors_lag = False

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        """q(s | x) and q(c | x)."""
        raise NotImplementedError

    def encode_texts(self, texts: Sequence[str], batch: Batch) -> tuple[Code, Code]:
        """The same, for a method that can read the words that `batch` has as unknown."""
        return self.encode(batch)

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """-log p(x | s, c), one value a sentence."""
        raise NotImplementedError

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """The batch's content in the given style codes."""
        raise NotImplementedError

    def generate(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """New sentences in the given style codes."""
        raise NotImplementedError

    # Rewriting

    def transfer(self, text: str | Iterable[str], to: Named | None = None, **options: Any) -> Any:
        """Rewrite raw text. The arguments are those of `disentext.load(run).transfer`."""
        return as_model(self).transfer(text, to, **options)

    def restyle(
        self, batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[list[int]]:
        """Rewrite with each style code moved `strength` of the way from its own to its `goal`."""
        if strength != 1:
            strengths = goal.new_full((batch.size, len(self.parts.widths)), strength)
            goal = self.aim(self.encode(batch)[0].mean, goal, strengths)
        return self.rewrite(batch, goal, decoding)

    def aim(self, own: Tensor, goal: Tensor, strengths: Tensor) -> Tensor:
        """What to rewrite with, given a strength for each sentence and attribute. 0 keeps it."""
        return self.parts.moved(own, goal, strengths, self.style_vectors)

    def restyle_texts(
        self, texts: Sequence[str], batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        """The same as tokenised text. A method that is not bound to the vocabulary overrides it."""
        written = self.restyle(batch, goal, strength, decoding)
        return list(map(self.blueprint.vocabulary.text, written, texts))

    def restyle_raw(
        self,
        raw: Sequence[RawSentence],
        batch: Batch,
        goal: Tensor,
        strength: float,
        decoding: Decoding,
    ) -> list[str]:
        """The same for a user's sentences. A method that can read them as they are overrides it."""
        return self.restyle_texts([one.source for one in raw], batch, goal, strength, decoding)

    def chances(self, texts: Sequence[str]) -> list[Tensor]:
        """For each attribute, how likely each tokenised text is to have each of its values.

        It goes by where a style code lies between a value's mean and that of its nearest rival.
        """
        batch = self.batch_of(self.ids_of(texts))
        codes, found = self.encode(batch)[0].mean, []
        each = zip(self.parts.split(codes), self.parts.split(self.style_vectors), strict=True)
        for place, (code, vectors) in enumerate(each):
            means = vectors[self.styles.alone(place)]
            away, apart = torch.cdist(code, means).square(), torch.cdist(means, means).square()
            leads = (away[:, None] - away[..., None]) / apart.clamp(min=1e-9)
            leads.diagonal(dim1=1, dim2=2).fill_(torch.inf)
            found.append((SHARPNESS * leads.amin(-1)).sigmoid())
        return found

    def confidence(self, before: float, after: float) -> float:
        """That a rewrite has the style, from the `chances` of its source and of itself."""
        return after

    @property
    def reads_any_word(self) -> bool:
        return self.blueprint.model.backbone == "pretrained"

    def generate_texts(self, style: Tensor, decoding: Decoding) -> list[str]:
        return list(map(self.blueprint.vocabulary.text, self.generate(style, decoding)))

    def ids_of(self, texts: Iterable[str]) -> list[list[int]]:
        return [self.blueprint.vocabulary.encode(text.split()) for text in texts]

    def batch_of(self, sentences: Sequence[Sequence[int]]) -> Batch:
        return Batch.of(sentences, tokens=self.tokens).to(self.device)

    def bounds(self, count: int, source: Batch | None) -> Bounds:
        """A `source` bounds the length, and lets its unknown words through."""
        if source is not None:
            return Bounds(source.lengths + SLACK, (source.words == source.tokens.unk).any(1))
        limits = torch.full((count,), self.blueprint.max_length + SLACK, device=self.device)
        return Bounds(limits, torch.zeros_like(limits, dtype=torch.bool))

    # Lightning's steps. Each rewrites into the corpus's targets, at strength 1.

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":
            self.content_noise.prepare(self.data.corpus.train)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return batch._replace(weights=self.content_noise.weights)

    def validation_step(self, batch: Batch, batch_idx: int) -> Validated:  # type: ignore[override]
        style, content = (code.mean for code in self.encode(batch))
        targets = self.data.targets(split := "test" if self.trainer.testing else "dev", batch.rows)
        rewrites = self.rewrite_held_out(split, batch, self._goals(batch, targets))
        nll = self.reconstruction(batch, style, content)
        return Validated(style, content, nll, targets, rewrites)

    def rewrite_held_out(self, split: str, batch: Batch, goals: Tensor) -> list[list[int]]:
        return self.rewrite(batch, goals, GREEDY)

    def test_step(self, batch: Batch, batch_idx: int) -> Validated:  # type: ignore[override]
        return self.validation_step(batch, batch_idx)

    def predict_step(self, batch: Batch, batch_idx: int) -> list[str]:
        """Tokenised rewrites of the test set, which `disentext.score` takes."""
        goals = self._goals(batch, self.data.targets("test", batch.rows))
        return self.restyle_texts(self.data.texts("test", batch.rows), batch, goals, 1, GREEDY)

    def _goals(self, batch: Batch, targets: Tensor) -> Tensor:
        goals, asked = self.style_vectors[targets], self.parts.values[targets] != OPEN
        if not self.styles.several:
            return goals
        return self.aim(self.encode(batch)[0].mean, goals, asked.float())

    # The style vectors follow the weights wherever they are used or saved.

    def find_style_vectors(self) -> Tensor:
        """The mean code of each style's training sentences (DRLST's Eq. 14), over all ranks."""
        styles, dim = self.style_vectors.shape
        totals = torch.zeros(styles, dim + 1, dtype=torch.float64)  # Apple's GPUs have no float64.
        with evaluating(self):
            for batch in self.data.training_sample(self.blueprint.train.style_sample):
                codes = self.encode(batch.to(self.device))[0].mean.cpu().double()
                totals.index_add_(0, batch.labels, F.pad(codes, (0, 1), value=1))
        if self.trainer.world_size > 1:
            totals = self.trainer.strategy.reduce(totals.to(self.device), reduce_op="sum")
        return self.parts.style_vectors(totals).float().to(self.device)

    def catch_up(self) -> None:
        if self._style_vectors_lag:
            self.style_vectors.copy_(self.find_style_vectors())
            self._style_vectors_lag = False

    on_validation_start = on_test_start = on_predict_start = on_train_end = catch_up

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        self._style_vectors_lag, self.fitted_prior, self.dev_scores = True, None, {}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self._style_vectors_lag:  # Only in the file: saving must not change the run.
            checkpoint["state_dict"]["style_vectors"] = self.find_style_vectors()


def _after_loading(module: TransferModule, incompatible_keys: Any) -> None:
    module.weights_loaded()
