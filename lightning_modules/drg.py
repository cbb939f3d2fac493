"""Delete, Retrieve, Generate (Li et al. 2018).

Delete a sentence's attribute markers, retrieve target-style sentences with similar content, and
generate from the content and their markers.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch, Tokens
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.encoder import Code
from disentext.backbone.noise import corrupt
from disentext.datamodules.corpus import Split
from disentext.evaluation.selection import balanced_sample
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.lightning_modules.options import DRGOptions

COUNTED = 200_000  # Markers are counted in at most this many sentences, to bound memory.
LONGEST = 4
Gram = tuple[int, ...]


class DRG(LabelledMethod):
    """Writes a sentence from what is left without its attribute markers, and others' markers."""

    options = DRGOptions
    loss_options: DRGOptions
    marker_table: Tensor  # Padded n-grams.
    index: Tensor  # Padded training sentences that have a marker, each followed by its label.

    def build_autoencoder(self, model: ModelConfig) -> None:
        styles = len(self.styles)
        self.encoder = self.backbone.encoder(style=False)
        self.marker_encoder = self.backbone.sequence_encoder()
        self.decoder = self.backbone.decoder(styles + self.marker_encoder.dim + model.content_dim)
        shapes = {
            "marker_table": (styles * self.loss_options.markers, LONGEST),
            "index": (max(self.loss_options.index_size, styles), self.max_length + 1),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.full(shape, self.tokens.pad, dtype=torch.int32))

    def forget_text(self) -> bool:
        return False  # It retrieves training sentences.

    def study(self, train: Split) -> None:
        rows = np.random.default_rng(0).permutation(balanced_sample(train.labels, COUNTED))
        labels = train.labels[rows]
        sentences = list(map(train.ids, rows))
        settings = len(self.styles), self.loss_options.salience, self.loss_options.markers
        markers = find_markers(zip(sentences, labels, strict=True), self.tokens, *settings)
        for row, gram in enumerate(markers):
            self.marker_table[row, : len(gram)] = torch.tensor(gram)
        marked = np.flatnonzero([any(self.marked(words)) for words in sentences])
        for row, i in enumerate(marked[balanced_sample(labels[marked], len(self.index))]):
            self.index[row, : len(sentences[i])] = torch.tensor(sentences[i])
            self.index[row, -1] = int(labels[i])

    def weights_changed(self) -> None:
        super().weights_changed()
        vars(self).pop("keys", None)

    def load_state_dict(self, *args: Any, **options: Any) -> Any:
        vars(self).pop("grams", None)
        return super().load_state_dict(*args, **options)

    def unpadded(self, table: Tensor) -> list[list[int]]:
        """The rows of a table of ids, without their padding."""
        return [[word for word in row if word != self.tokens.pad] for row in table.tolist()]

    @cached_property
    def grams(self) -> frozenset[Gram]:
        """The attribute markers of all styles."""
        return frozenset(map(tuple, self.unpadded(self.marker_table)))

    def marked(self, words: list[int]) -> list[bool]:
        """Whether each word of a sentence is in an attribute marker."""
        return mark(words, self.grams, self.tokens)

    def delete(self, sentences: list[list[int]]) -> tuple[Batch, Batch]:
        """The sentences with their markers' places masked, and the markers."""
        pairs = [list(zip(words, self.marked(words), strict=True)) for words in sentences]
        content = [[self.tokens.mask if marked else word for word, marked in row] for row in pairs]
        markers = [[word for word, marked in row if marked] for row in pairs]
        return self.batch_of(content), self.batch_of(markers)

    def content(self, batch: Batch) -> Code:
        return super().content(self.delete(batch.sentences())[0])

    def code(self, style: Tensor, markers: Batch, content: Tensor) -> Tensor:
        """What the decoder starts from: the label, a summary of the markers, and the content."""
        summary = self.marker_encoder(self.embedding(markers.words), markers.lengths)[1]
        return torch.cat([style, summary, content], -1)

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        markers = self.delete(batch.sentences())[1]
        if self.training:  # Exact markers would teach the decoder to paste them in unchanged.
            markers = corrupt(
                markers, drop=self.loss_options.marker_noise, blank=self.loss_options.marker_noise
            )
        return self.decoder.nll(batch, self.code(style, markers, content))

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        nll = self.labelled_nll(batch, self.content(batch).mean)
        label_loss = self.classifier_loss(batch)
        self.update(self.trainer.optimizers[0], nll + label_loss)
        return report(nll + label_loss, nll=nll, classifier=label_loss)

    @cached_property
    def keys(self) -> Tensor:
        """The unit content code of each sentence in the index."""
        used = max(int((self.index[:, 0] != self.tokens.pad).sum()), 1)
        parts = map(self.unpadded, self.index[:used, :-1].split(512))
        return F.normalize(torch.cat([self.content(self.batch_of(part)).mean for part in parts]))

    def write(
        self, style: Tensor, content: Tensor, decoding: Decoding, source: Batch | None = None
    ) -> list[list[int]]:
        """Decode with each neighbour's markers, and keep what the decoder finds likeliest."""
        other = self.index[: len(self.keys), -1] != style.argmax(1, keepdim=True)
        nearness = (F.normalize(content) @ self.keys.to(self.device).T).masked_fill(other, -2)
        nearest = nearness.topk(min(max(self.loss_options.neighbours, 1), len(self.keys))).indices
        bounds, drafts, costs = self.bounds(len(style), source), [], []
        for rows in nearest.T:
            retrieved = self.unpadded(self.index[rows, :-1])
            code = self.code(style, self.delete(retrieved)[1], content)
            drafts.append(self.decoder.write(code, bounds, decoding))
            draft = self.batch_of(drafts[-1])
            costs.append(self.decoder.nll(draft, code) / (draft.lengths + 1))
        return [drafts[best][row] for row, best in enumerate(torch.stack(costs).argmin(0).tolist())]


def find_markers(
    sentences: Iterable[tuple[Sequence[int], int]],
    tokens: Tokens,
    styles: int,
    threshold: float,
    limit: int,
) -> list[Gram]:
    """Each style's `limit` most salient n-grams above `threshold`, one style after another.

    Salience is (count in the style + 1) / (count elsewhere + 1).
    """
    counts: list[Counter[Gram]] = [Counter() for _ in range(styles)]
    total: Counter[Gram] = Counter()
    for words, label in sentences:
        runs = (gram for start in range(len(words)) for gram in _grams(words, start, tokens))
        grams = [gram for gram in runs if tokens.unk not in gram]
        counts[label].update(grams)
        total.update(grams)
    markers = []
    for in_style in counts:
        scored = (
            ((count + 1) / (total[gram] - count + 1), gram) for gram, count in in_style.items()
        )
        salient = sorted((pair for pair in scored if pair[0] > threshold), reverse=True)
        markers += [gram for _, gram in salient[:limit]]
    return markers


def mark(words: Sequence[int], markers: Container[Gram], tokens: Tokens) -> list[bool]:
    """Which words are in a marker, matching from left to right and longest first."""
    flags: list[bool] = []
    while (start := len(flags)) < len(words):
        size = next((len(gram) for gram in _grams(words, start, tokens) if gram in markers), 0)
        flags += [True] * size if size else [False]
    return flags


def _grams(words: Sequence[int], start: int, tokens: Tokens) -> Iterator[Gram]:
    """The runs of whole words that begin at `start`, longest first."""
    if words[start] in tokens.continuations:
        return
    for end in range(min(start + LONGEST, len(words)), start, -1):
        if end == len(words) or words[end] not in tokens.continuations:
            yield tuple(words[start:end])
