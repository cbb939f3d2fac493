"""BackTranslate (Prabhumoye et al. 2018): L = L_recon + λ_c L_class, from a translation's code."""

import json
import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from disentext import hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.datamodules.batching import by_length, take
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.devices import has_bfloat16
from disentext.evaluation.cache import TextCache
from disentext.files import digest
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.options import BackTranslateOptions
from disentext.lightning_modules.per_style import PerStyleMethod

UNKNOWN = "X"  # What the translator sees of a word that the vocabulary lacks.
log = logging.getLogger(__name__)

PIECES_AT_ONCE = 3000
LONGEST = 200  # The pieces of a sentence that are translated.
SLACK = 4  # A translation may be this many pieces longer than twice its source.
WORTH_A_NOTE = 5000  # Sentences.


class BackTranslate(PerStyleMethod):
    """Each style's decoder writes a sentence from the code of its translation."""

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

    def configure_optimizers(self) -> list[Optimizer]:
        """The classifier learns from real sentences alone."""
        return self.adams(self.reader, rate=self.blueprint.train.learning_rate)

    def on_fit_start(self) -> None:
        """Translate the training set now, while a signal still stops the run at once."""
        corpus, limit = self.data.corpus, self.blueprint.train.sentences
        used = take(self.spelt(corpus, corpus.train), corpus.sample(corpus.train, limit))
        self.translator.remember(self.texts(used.sentences()), self.device)

    def texts(self, sentences: Sequence[Sequence[int]]) -> list[str]:
        """Sentences of ids as the tokenised texts that the translator is given."""
        if subwords := self.backbone.subwords:
            return list(map(subwords.text, sentences))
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
        label_loss = self.classifier_loss(batch)
        self.update(classifier, label_loss)

        z = self.content(batch).mean
        nll = self.labelled_nll(batch, z)
        rows = torch.randperm(batch.size, device=self.device)[: weight.classified or None]
        labels = self.other_labels(batch.labels[rows]) if weight.crossed else batch.labels[rows]
        attribute = self.soft_sentence_loss(labels, z[rows].detach(), batch.words.shape[1] + 1)
        loss = nll + self.beta * weight.classifier * attribute
        self.update(autoencoder, loss)
        return report(loss, nll=nll, attribute=attribute, classifier=label_loss)

    def soft_sentence_loss(self, labels: Tensor, z: Tensor, steps: int) -> Tensor:
        """L_class: how far the soft sentence of each label's decoder is from having that style."""
        options, total = self.loss_options, z.new_zeros(())
        temperature = options.cooled(self.beta, options.temperature)
        for decoder, rows in self.routes(self.style_vectors[labels]):
            text = decoder.write_softly(z[rows], steps, temperature, options.soft_words, False)
            logits = self.reader(*text.as_vectors(self.embedding.weight.detach(), self.tokens))
            total = total + F.cross_entropy(logits, labels[rows], reduction="sum")
        return total / len(labels)


class Translator:
    """A pretrained translator that gives ids of its word pieces. Runs do not store it."""

    def __init__(self, name: str, commit: str | None, instruction: str, words: Tokenizer) -> None:
        """It is given texts as `words` tokenises them."""
        self.name, self.commit, self.instruction, self.words = name, commit, instruction, words
        self.remembered: dict[str, list[int]] = {}

    @cached_property
    def tokenizer(self) -> Any:
        """The pretrained model's tokeniser."""
        return hub.load_tokenizer(self.name, self.commit)

    @cached_property
    def model(self) -> Any:
        """The pretrained model, which is loaded when it is first needed."""
        return hub.load_model(
            self.name, "AutoModelForSeq2SeqLM", revision=self.commit, attn_implementation="eager"
        )

    @cached_property
    def vectors(self) -> Tensor:
        """The model's vector for each word piece, scaled to unit variance."""
        table = self.model.get_input_embeddings().weight.detach()
        return torch.nn.functional.layer_norm(table, table.shape[1:])

    @cached_property
    def cache(self) -> TextCache:
        """The translations on disk, which runs share."""
        revision = self.commit or hub.revision(self.name)
        return TextCache(
            digest("translations", 1, self.name, revision, self.instruction, self.words.scheme)
        )

    def remember(self, texts: Sequence[str], device: torch.device) -> None:
        """Hold these texts' translations in memory, so that no step waits for the disk."""
        self.remembered = dict(zip(texts, self(texts, device), strict=True))

    def __call__(self, texts: Sequence[str], device: torch.device) -> list[list[int]]:
        if all(text in self.remembered for text in texts):
            return [self.remembered[text] for text in texts]
        if self.cache.missing(texts):
            with self.cache.lock():  # Other ranks and seeds wait for the same translations.
                self._fill_cache(self.cache.missing(texts), device)
        return [json.loads(value) for value in self.cache.of(texts)]

    def _fill_cache(self, texts: Sequence[str], device: torch.device) -> None:
        if not texts:
            return
        if many := len(texts) >= WORTH_A_NOTE:
            log.info("%s translates %s sentences, once", self.name, f"{len(texts):,}")
        # Without its capitals and usual spacing, a sentence is often mistranslated.
        asked = [self.instruction + natural(text.split(), self.words) for text in texts]
        ids = self.tokenizer(asked, truncation=True, max_length=LONGEST).input_ids
        batches = by_length(np.arange(len(ids)), np.array(list(map(len, ids))), PIECES_AT_ONCE)
        for rows in tqdm(batches, leave=False, disable=None if many else True):
            written = self._translate([ids[row] for row in rows], device)
            self.cache.add(
                (texts[row], json.dumps(pieces).encode())
                for row, pieces in zip(rows, written, strict=True)
            )

    @torch.no_grad()
    def _translate(self, sources: list[list[int]], device: torch.device) -> list[list[int]]:
        """Translate greedily. Finished sentences leave the batch, so a long one costs little."""
        from transformers import EncoderDecoderCache

        model, end = self.model.to(device), self.tokenizer.eos_token_id
        inputs = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(device)
        asking = len(self.tokenizer.tokenize(self.instruction))
        limits = 2 * (inputs.attention_mask.sum(1) - asking) + SLACK
        written: list[list[int]] = [[] for _ in sources]
        rows, seen = torch.arange(len(sources), device=device), inputs.attention_mask
        past = EncoderDecoderCache([])
        pieces = torch.full_like(rows, model.generation_config.decoder_start_token_id)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            states = model.get_encoder()(**inputs).last_hidden_state
            for step in range(1, int(limits.max()) + 1):
                output = model(
                    encoder_outputs=(states,),
                    attention_mask=seen,
                    decoder_input_ids=pieces[:, None],
                    cache=past,
                )
                pieces = output.logits[:, -1].float().max(-1).indices
                for row, piece in zip(rows.tolist(), pieces.tolist(), strict=True):
                    written[row].append(piece)
                going = ((pieces != end) & (limits[rows] > step)).nonzero()[:, 0]
                if not len(going):
                    break
                if len(going) < len(rows):
                    rows, pieces, states, seen = (t[going] for t in (rows, pieces, states, seen))
                    past.batch_select_indices(going)
        return written
