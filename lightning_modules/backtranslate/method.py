"""BackTranslate (Prabhumoye et al. 2018): L = L_recon + λ_c L_class, from a translation's code."""

from collections.abc import Sequence

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext import hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.callbacks.annealing import BetaAnnealing
from disentext.datamodules.batching import take
from disentext.lightning_modules.backtranslate.translator import Translator
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.options import BackTranslateOptions
from disentext.lightning_modules.per_style import PerStyleMethod

UNKNOWN = "X"  # What the translator sees of a word that the vocabulary lacks.


class BackTranslate(PerStyleMethod):
    options = BackTranslateOptions
    loss_options: BackTranslateOptions

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: BackTranslateOptions, language: str
    ) -> dict[str, str | None]:
        return super().pretrained(model, loss, language) | {
            loss.translator: hub.commit(loss.translator)
        }

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        name, instruction = self.loss_options.translator, self.loss_options.instruction
        commit = self.blueprint.pretrained.get(name)
        self.translator = Translator(name, commit, instruction, self.blueprint.tokenizer)
        self.from_pieces = nn.Linear(self.translator.vectors.shape[1], self.embedding.embedding_dim)

    def schedules(self) -> list[pl.Callback]:
        return [BetaAnnealing(self.loss_options.beta_warmup)]

    def configure_optimizers(self) -> list[Optimizer]:
        """The classifier learns from real sentences alone."""
        own = torch.optim.Adam(
            self.reader.parameters(), self.blueprint.train.learning_rate, fused=True
        )
        return [self.adam(self.reader), own]

    def on_fit_start(self) -> None:
        """Here, unlike once training has started, a signal stops the run at once."""
        corpus = self.data.corpus
        used = take(corpus.train, corpus.sample(corpus.train, self.blueprint.train.sentences))
        self.translator.remember(self.texts(used.sentences()), self.device)

    def texts(self, sentences: Sequence[Sequence[int]]) -> list[str]:
        words, unknown = self.blueprint.words, self.tokens.unk
        return [" ".join(UNKNOWN if i == unknown else words[i] for i in ids) for ids in sentences]

    def content(self, batch: Batch) -> Code:
        """z, which is read from the translation alone."""
        foreign = Batch.of(self.translator(self.texts(batch.sentences()), self.device))
        vectors = self.from_pieces(self.translator.vectors[foreign.words].to(self.device))
        summary = self.encoder.summarise(vectors, foreign.lengths.to(self.device))
        return self.encoder.content(summary)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        autoencoder, classifier = self.trainer.optimizers
        reader = self.reader_loss(batch)
        self.update(classifier, reader)

        z = self.content(batch).mean
        nll = self.reconstruction(batch, self.style_vectors[batch.labels], z).mean()
        rows = torch.randperm(batch.size, device=self.device)[: weight.classified or None]
        labels = self.other_labels(batch.labels[rows]) if weight.crossed else batch.labels[rows]
        attribute = self.classifier_loss(labels, z[rows].detach(), batch.words.shape[1] + 1)
        loss = nll + self.beta * weight.classifier * attribute
        self.update(autoencoder, loss)
        return report(loss, nll=nll, attribute=attribute, classifier=reader)

    def classifier_loss(self, labels: Tensor, z: Tensor, steps: int) -> Tensor:
        """L_class: how far the soft sentence of each label's decoder is from having that style."""
        options, total = self.loss_options, z.new_zeros(())
        temperature = options.cooled(self.beta, options.temperature)
        for decoder, rows in self.routes(self.style_vectors[labels]):
            text = decoder.write_softly(z[rows], steps, temperature, options.soft_words, False)
            logits = self.reader(*text.as_vectors(self.embedding.weight.detach(), self.tokens))
            total = total + F.cross_entropy(logits, labels[rows], reduction="sum")
        return total / len(labels)
