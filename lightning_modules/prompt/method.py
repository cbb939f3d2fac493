"""Prompt and rerank: a pretrained language model drafts rewrites, and the corpus chooses.

All that is trained is the judge of the drafts: a classifier of words, and a probe of pretrained
embeddings. The style code is the classifier's verdict. There is no learnt content code: the mean
of its word vectors stands in for one, and no rewrite uses it.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, logit
from torch import Tensor

from disentext import hub
from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.encoder import Code
from disentext.backbone.sentence_encoder import SentenceEncoder, fetch_encoder
from disentext.datamodules.corpus import Corpus, Split
from disentext.errors import DisentextError
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.labelled import LabelledModule
from disentext.lightning_modules.options import PromptAloneOptions
from disentext.lightning_modules.prompt import examples, probe
from disentext.lightning_modules.prompt.attributes import Mentions, drift
from disentext.lightning_modules.prompt.drafter import Drafter, takes_our_examples
from disentext.lightning_modules.prompt.drafting import Drafting
from disentext.lightning_modules.prompt.probe import Probe
from disentext.lightning_modules.prompt.task import Draft
from disentext.lightning_modules.reranking import Remembered
from disentext.styles import OPEN

SHOWN = 0.75  # By `Mentions`. A sentence that shows an attribute less is left as it is.
SUREST = 6.0  # Log-odds. A draft gains little by gushing past this.
EACH_JUDGE = 0.6  # The two agree in part, so their plain sum would be too sure.


class Prompt(Drafting, LabelledModule):
    options = PromptAloneOptions
    reads_any_word = takes_attributes = True
    content_warning: ClassVar[str | None] = (
        "prompt learns no content code: this is a mean of word vectors, which keeps the style. "
        "For codes without it, train --method erase"
    )
    loss_options: PromptAloneOptions
    mined: Tensor  # Example pairs from the corpus.

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: PromptAloneOptions, language: str
    ) -> dict[str, str | None]:
        encoder = {name: hub.commit(name)} if (name := loss.encoder_for(language)) else {}
        for name, commit in encoder.items():
            fetch_encoder(name, commit)  # Its files are fetched now, while there is a network.
        return super().pretrained(model, loss, language) | loss.writers_commit() | encoder

    def build_autoencoder(self, model: ModelConfig) -> None:
        if model.content_dim != self.embedding.embedding_dim:
            raise DisentextError("prompt needs model.content_dim to equal model.embedding_dim")
        self.loss_options.check_examples(self.styles)
        self.register_buffer("counts", torch.zeros(len(self.styles), len(self.blueprint.words)))
        self.register_buffer("mined", examples.none_mined(len(self.styles)))
        self.beams = Remembered[list[Draft]]()
        self.probe: Probe | None = None
        if name := self.loss_options.encoder_for(self.blueprint.tokenizer.language):
            commit = self.blueprint.pretrained.get(name)
            encoder = SentenceEncoder(name, commit, self.loss_options.encoder_prompt)
            self.probe = Probe(encoder, self.styles.sizes, model.embedding_dim)
            self.embedding.requires_grad_(False)
        self.bars_words = not self.loss_options.served
        if self.styles.several:
            self.mentions = Mentions(model.embedding_dim, len(self.styles.attributes))

    def start_from(self, corpus: Corpus) -> None:
        super().start_from(corpus)
        if self.probe is not None:
            rows, texts = corpus.sample(corpus.train, probe.SENTENCES), corpus.train.texts()
            values = self.styles.values[corpus.train.labels[rows]]
            self.embedding.weight.copy_(self.probe.fit_words(self.blueprint.words))
            self.embedding.weight[list(self.tokens.special)] = 0
            self.probe.fit_sentences([self.plain(texts[row].split()) for row in rows], values)

    def study(self, train: Split) -> None:
        super().study(train)
        if self.styles.several:
            self.mentions.usual = (self.parts.values[train.labels] != OPEN).float().mean(0)
        if not takes_our_examples(self.blueprint):
            self.mined = examples.mine(train, len(self.styles), self.tokens.unk)

    def forget_text(self) -> bool:
        if takes_our_examples(self.blueprint):
            self.mined.zero_()
        return not (self.loss_options.examples or self.mined.any())

    def on_fit_start(self) -> None:
        self.drafter.check()

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        # Hiding some words teaches the classifier what to make of the drafts' unknown ones.
        hidden = torch.rand(batch.words.shape, device=self.device) < 0.1
        vectors = self.embedding(batch.words.masked_fill(hidden, self.tokens.unk))
        vectors = vectors if self.probe is None else F.dropout(vectors)
        logits = self.reader(vectors, batch.lengths)
        terms = {"classifier": self.parts.cross_entropy(logits, batch.labels)}
        if self.styles.several:
            labelled = self.parts.values[batch.labels] != OPEN
            terms["mentions"] = self.mentions.loss(vectors, batch.lengths, labelled)
        loss = torch.stack([*terms.values()]).sum()
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)

    def content(self, batch: Batch) -> Code:
        real = ~padding(batch.lengths, batch.words.shape[1])[..., None]
        return Code((self.embedding(batch.words) * real).sum(1) / real.sum(1))

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """Nothing is reconstructed, so validation's NLL is that of the labels."""
        return self.parts.nll(self.style_logits(batch), batch.labels)

    def aim(self, own: Tensor, goal: Tensor, strengths: Tensor) -> Tensor:
        """Each attribute's strength at its wanted value, and zeros everywhere else."""
        each = zip(self.parts.split(goal), strengths.T, strict=True)
        return torch.cat([F.one_hot(p.argmax(1), p.shape[1]) * s[:, None] for p, s in each], -1)

    def wanted(self, goal: Tensor) -> Tensor:
        if self.styles.several:
            return goal  # It comes from `aim`.
        return F.one_hot(goal.argmax(1), goal.shape[1]) * goal.any(1, keepdim=True).float()

    def drafts(
        self, sentences: Sequence[str], target: int, count: int, barred: Sequence[Collection[str]]
    ) -> list[list[Draft]]:
        return self.drafter.write(sentences, target, count, barred)

    # Judging

    def chances(self, texts: Sequence[str]) -> list[Tensor]:
        """They are infinite where a sentence does not show the attribute, and needs no change."""
        logits, shown = self.readings([text.split() for text in texts])
        each = zip(logits, shown.T, strict=True)
        return [own.softmax(-1).masked_fill(seen[:, None] < SHOWN, torch.inf) for own, seen in each]

    def confidence(self, before: float, after: float) -> float:
        """A judge holds the topic against a sentence too, so what a draft gains counts as well."""
        old, new = logit(np.clip([before, after], 1e-6, 1 - 1e-6))
        return float(expit(0.35 * new + 0.35 * (new - old)))  # Fitted to graded dev drafts.

    def judge(self, attribute: int, drafts: list[list[str]]) -> tuple[Tensor, Tensor | float]:
        logits, shown = self.readings(drafts)
        others = [drift(own, shown[:, a]) for a, own in enumerate(logits) if a != attribute]
        return logits[attribute], sum(others)

    def readings(self, sentences: list[list[str]]) -> tuple[tuple[Tensor, ...], Tensor]:
        """Each attribute's logits, and whether it shows."""
        batch = self.batch_of(list(map(self.blueprint.vocabulary.encode, sentences)))
        vectors = self.embedding(batch.words)
        known = self.blueprint.vocabulary
        unknown = [word for words in sentences for word in words if word not in known]
        if self.probe is not None and unknown:
            vectors[batch.words == self.tokens.unk] = self.probe.words(unknown).to(vectors)
        logits = self.reader(vectors, batch.lengths)
        if self.probe is not None:
            texts = [self.plain(words) for words in sentences]
            each = self.parts.split(EACH_JUDGE * (logits + self.probe(texts)))
            logits = torch.cat([own - own.mean(1, keepdim=True) for own in each], 1)
            logits = SUREST / 2 * (2 * logits / SUREST).tanh()
        if not self.styles.several:
            return (logits,), logits.new_ones(batch.size, 1)
        return self.parts.split(logits), self.mentions(vectors, batch.lengths)

    def generate_texts(self, style: Tensor, decoding: Decoding) -> list[str]:
        """With several attributes, it writes for the first, and then turns the others."""
        first, *others = self.parts.split(style)
        targets = self.styles.alone(0)[first.argmax(1).tolist()].tolist()
        temperature = 0.7 * decoding.temperature
        written = {
            target: iter(self.drafter.new_sentences(target, targets.count(target), temperature))
            for target in sorted(set(targets))
        }
        texts = [next(written[target]) for target in targets]
        rest = torch.cat([0 * first, *others], -1)
        return self.turn(self.sentences(texts), rest, decoding, skip=False)

    @cached_property
    def drafter(self) -> Drafter:
        return Drafter(self.loss_options, self.blueprint, self.counts, self.mined)
