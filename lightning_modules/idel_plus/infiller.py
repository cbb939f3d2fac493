"""Sentences with gaps, and a decoder that fills the gaps and copies the rest."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import Batch
from disentext.backbone.interface import Backbone

LONGEST_FILL = 7


class Template(NamedTuple):
    """The words that are kept, closed by the end token, and which of them a gap comes before."""

    words: Tensor
    gaps: Tensor
    lengths: Tensor

    @classmethod
    def cut(cls, batch: Batch, masked: Tensor, opened: Tensor | bool = False) -> "Template":
        """Remove the `masked` words, and open an empty gap before each `opened` place.

        Both masks have one more column than the words, for the end token, which is always kept.
        """
        closed, pad = batch.closed, batch.tokens.pad
        kept = ~masked & (closed != pad)
        gaps = (F.pad(masked[:, :-1], (1, 0)) | opened) & kept
        order = (~kept).byte().argsort(dim=1, stable=True)
        return cls(closed.where(kept, pad).gather(1, order), gaps.gather(1, order), kept.sum(1))


class Infiller(nn.Module):
    """p(x | s, c), where c is one vector for each kept word.

    A language model p(x | s) reads the sentence so far. In a gap, its state is joined with the
    vector of the next kept word, to predict another word or the end of the gap.
    """

    def __init__(self, backbone: Backbone, styles: int) -> None:
        super().__init__()
        self.embedding, self.tokens = backbone.embedding, backbone.tokens
        self.language_model = backbone.decoder(styles)
        dim, content_dim = self.language_model.dim, backbone.config.content_dim
        self.gap = nn.Embedding(2, self.embedding.embedding_dim)
        self.rnn = backbone.sequence_encoder()  # Of any kind. Stored weights have this name.
        self.to_content = nn.Linear(self.rnn.dim, content_dim)
        self.filled = nn.Embedding(LONGEST_FILL + 1, dim)
        self.join = nn.Linear(dim + content_dim, dim)
        self.mix = nn.Linear(dim, dim)
        for table in self.gap, self.filled:
            nn.init.normal_(table.weight, std=0.3)

    def content(self, template: Template) -> Tensor:
        vectors = self.embedding(template.words) + self.gap(template.gaps.long())
        return self.to_content(self.rnn(vectors, template.lengths)[0]).float()

    def joined(self, states: Tensor, content: Tensor, filled: Tensor) -> Tensor:
        hidden = self.join(torch.cat([states, content], -1))
        return states + self.mix((hidden + self.filled(filled.clamp(max=LONGEST_FILL))).relu())

    def nll(
        self, batch: Batch, states: Tensor, masked: Tensor, template: Template, content: Tensor
    ) -> Tensor:
        """-log p(x | s, c) a sentence, given the language model's teacher-forced `states`."""
        steps = torch.arange(masked.shape[1], device=masked.device)
        kept = (~masked).long()
        ahead = kept.cumsum(1) - kept  # Which word of the template comes next.
        last_kept = F.pad(torch.where(masked, 0, steps + 1).cummax(1).values[:, :-1], (1, 0))
        in_gap = template.gaps.gather(1, ahead) & (steps <= batch.lengths[:, None])
        rows, places = in_gap.nonzero(as_tuple=True)
        joined = self.joined(
            states[rows, places],
            content[rows, ahead[rows, places]],
            places - last_kept[rows, places],
        )
        targets = F.pad(batch.words, (0, 1)).where(masked, self.tokens.eos)[rows, places]
        nll = self.language_model.token_nll(joined, targets)
        return nll.new_zeros(batch.size).index_add(0, rows, nll)
