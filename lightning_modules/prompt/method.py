"""Prompt and rerank: a pretrained language model drafts rewrites, and the corpus chooses.

All that is trained is what ranks the drafts: a classifier of words, and a probe of pretrained
embeddings.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, logit
from torch import Tensor

from disentext import hub
from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.encoder import Code
from disentext.backbone.salience import word_counts
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.backbone.style_classifier import WindowClassifier
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.text.edits import plain
from disentext.errors import DisentextError
from disentext.inference.autoencoding import SentenceEmbedder
from disentext.inference.drafting import Draft, DraftRewriter, edit_costs
from disentext.inference.reading import Sentence
from disentext.lightning_modules.base import BaseModule, Terms, report
from disentext.lightning_modules.base.parts import Parts
from disentext.lightning_modules.labelled import CLASSIFIER_DIM
from disentext.lightning_modules.options import PromptAloneOptions
from disentext.lightning_modules.prompt.classifiers import Mentions, Probe
from disentext.lightning_modules.prompt.drafter import (
    Drafter,
    mine,
    new_sentences,
    none_mined,
    takes_our_examples,
)
from disentext.styles import OPEN

PROBE_SENTENCES = 8000  # The most that the probe is fitted to.
SUREST = 6.0  # Log-odds. A draft gains little by gushing past this.
EACH_CLASSIFIER = 0.6  # The two agree in part, so their plain sum would be too sure.
NO_CONTENT_CODE = (
    "prompt learns no content code: this is a mean of word vectors, which keeps the style. "
    "For codes without it, train --method erase"
)


class Prompt(BaseModule):
    """Trains and stores the classifiers by which `PromptRewriter` ranks a writer's drafts."""

    options = PromptAloneOptions
    reads_any_word = takes_attributes = True
    loss_options: PromptAloneOptions
    counts: Tensor  # Of each word, in each style.
    mined: Tensor  # Example pairs from the corpus.

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: PromptAloneOptions, language: str
    ) -> dict[str, str | None]:
        if model.content_dim != model.embedding_dim:
            raise DisentextError("prompt needs model.content_dim to equal model.embedding_dim")
        encoder = {name: hub.commit(name)} if (name := loss.encoder_for(language)) else {}
        for name, commit in encoder.items():
            hub.folder(name, commit)  # Its files are fetched now, while there is a network.
        return super().pretrained(model, loss, language) | loss.writers_commit() | encoder

    def build(self, model: ModelConfig) -> None:
        styles, options, width = self.styles, self.loss_options, model.embedding_dim
        options.check_examples(styles)
        self.parts = Parts(styles, styles.sizes)
        self.style_vectors = self.parts.one_hot(torch.arange(len(styles)))
        self.reader = WindowClassifier(width, CLASSIFIER_DIM, sum(styles.sizes))
        self.register_buffer("counts", torch.zeros(len(styles), len(self.blueprint.words)))
        self.register_buffer("mined", none_mined(len(styles)))
        self.probe: Probe | None = None
        if name := options.encoder_for(self.blueprint.tokenizer.language):
            encoder = SentenceEncoder(
                name, self.blueprint.pretrained.get(name), options.encoder_prompt
            )
            self.probe = Probe(encoder, styles.sizes, width)
            self.embedding.requires_grad_(False)
        if styles.several:
            self.mentions = Mentions(width, len(styles.attributes))

    def start_from(self, corpus: Corpus) -> None:
        self.blueprint.sides = () if self.styles.several else corpus.sides[0]
        super().start_from(corpus)
        if self.probe is not None:
            rows = corpus.sample(corpus.train, PROBE_SENTENCES)
            self.embedding.weight.copy_(self.probe.fit_words(self.blueprint.words))
            self.embedding.weight[list(self.tokens.special)] = 0
            sentences = [plain(text.split(), corpus.tokenizer) for text in corpus.train.texts(rows)]
            self.probe.fit_sentences(sentences, self.styles.values[corpus.train.labels[rows]])

    def study(self, train: Split) -> None:
        self.counts.copy_(torch.from_numpy(word_counts(train, *self.counts.shape)))
        if self.styles.several:
            self.mentions.usual = (self.parts.values[train.labels] != OPEN).float().mean(0)
        if not takes_our_examples(self.blueprint):
            self.mined = mine(train, len(self.styles), self.tokens.unk)

    def forget_text(self) -> bool:
        if takes_our_examples(self.blueprint):
            self.mined.zero_()
        return not (self.loss_options.examples or self.mined.any())

    def on_fit_start(self) -> None:
        self.rewriter.drafter.check()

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

    def encode_batch(self, batch: Batch) -> tuple[Code, Code]:
        """The classifier's probabilities, and the mean of its word vectors."""
        vectors = self.embedding(batch.words)
        is_word = ~padding(batch.lengths, batch.words.shape[1])[..., None]
        style = self.parts.probabilities(self.reader(vectors, batch.lengths))
        return Code(style), Code((vectors * is_word).sum(1) / is_word.sum(1))

    @property
    def embedder(self) -> SentenceEmbedder:
        return SentenceEmbedder(self, NO_CONTENT_CODE)

    @cached_property
    def rewriter(self) -> "PromptRewriter":
        return PromptRewriter(self)


class PromptRewriter(DraftRewriter):
    """A language model drafts, and the classifiers of a `Prompt` rank."""

    def __init__(self, module: Prompt) -> None:
        blueprint, options = module.blueprint, module.loss_options.for_sides(module.blueprint.sides)
        costs = edit_costs(module.counts, module.styles, blueprint.words)
        super().__init__(module.styles, module.text_reader, module, options, costs)
        self.module, self.bars_words = module, not options.served
        self.drafter = Drafter(options, blueprint, module.counts, module.mined)

    def write(
        self, sentences: Sequence[str], label: int, count: int, barred: Sequence[Collection[str]]
    ) -> list[list[Draft]]:
        return self.drafter.write(sentences, label, count, barred)

    def logits(self, sentences: list[list[str]]) -> tuple[Sequence[Tensor], Tensor]:
        module, known, sizes = self.module, self.reader.facts.known, self.styles.sizes
        batch = module.batch_of_tokens(sentences)
        vectors = module.embedding(batch.words)
        unknown = [word for words in sentences for word in words if word not in known]
        if module.probe is not None and unknown:
            vectors[batch.words == module.tokens.unk] = module.probe.words(unknown).to(vectors)
        logits = module.reader(vectors, batch.lengths)
        if module.probe is not None:
            texts = [plain(words, self.reader.tokenizer) for words in sentences]
            parts = (EACH_CLASSIFIER * (logits + module.probe(texts))).split(sizes, 1)
            logits = torch.cat([part - part.mean(1, keepdim=True) for part in parts], 1)
            logits = SUREST / 2 * (2 * logits / SUREST).tanh()
        if not self.styles.several:
            return [logits], torch.ones_like(logits[:, :1])
        return logits.split(sizes, 1), module.mentions(vectors, batch.lengths)

    def confidence(self, before: float, after: float) -> float:
        """A classifier holds the topic against a sentence too, so what a draft gains counts."""
        old, new = logit(np.clip([before, after], 1e-6, 1 - 1e-6))
        return float(expit(0.35 * new + 0.35 * (new - old)))  # Fitted to graded dev drafts.

    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        """With several attributes, it writes for the first, and then turns the others."""
        drafter, values = self.drafter, self.styles.values[labels]
        firsts, sentences = self.styles.alone(0)[values[:, 0]].tolist(), {}
        for label in sorted(set(firsts)):
            request = drafter.task(label), firsts.count(label), drafter.bias(label), decoding
            sentences[label] = iter(new_sentences(drafter.writer, *request))
        written = [
            Sentence.of_draft(next(sentences[label]), self.reader.tokenizer) for label in firsts
        ]
        strengths = np.ones(values.shape)
        strengths[:, 0] = 0
        turned = self.turn(written, values, strengths, decoding, only_if_needed=False)
        return [best.draft.text for best in turned]
