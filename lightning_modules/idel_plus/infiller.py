"""Sentences with gaps, a decoder that fills the gaps and copies the rest, and its beam search.

The drafts of one sentence mostly begin alike, so the language model reads each beginning once.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import Batch
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import Hypothesis, Proposal, State, search_beams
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
        """The content code: a vector for each kept word."""
        vectors = self.embedding(template.words) + self.gap(template.gaps.long())
        return self.to_content(self.rnn(vectors, template.lengths)[0]).float()

    def joined(self, states: Tensor, content: Tensor, filled: Tensor) -> Tensor:
        """The language model's states, mixed with the next kept word and the gap's length."""
        hidden = self.join(torch.cat([states, content], -1))
        return states + self.mix((hidden + self.filled(filled.clamp(max=LONGEST_FILL))).relu())

    def nll(self, batch: Batch, states: Tensor, masked: Tensor, template: Template) -> Tensor:
        """-log p(x | s, c) a sentence, given the language model's teacher-forced `states`."""
        content = self.content(template)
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


class PrefixReader:
    """A language model that keeps one state for each distinct prefix. A prefix is an index."""

    def __init__(self, model: Decoder, styles: Tensor) -> None:
        """Prefix `i` is now the empty one of the sentence in `styles[i]`."""
        self.model, self.state = model, model.start(styles)

    def read(self, prefixes: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """The longer prefixes, which replace the old, and the model's output after each."""
        parents, distinct, longer = _distinct_pairs(prefixes, words)
        state = tuple(part[parents] for part in self.state)
        outputs, self.state = self.model.read(self.model.embedding(distinct[:, None]), state)
        return longer, outputs[:, 0]


def fill_gaps(
    infiller: Infiller, template: Template, styles: Tensor, sentences: Tensor, size: int
) -> list[list[Hypothesis]]:
    """A beam for each template. `sentences` says whose it is, as a row of `styles`."""
    model, eos = infiller.language_model, infiller.tokens.eos
    reader, content = PrefixReader(model, styles), infiller.content(template)

    def propose(words: Tensor, state: State, rows: Tensor, time: int) -> Proposal:
        """Every step writes a word: ending a gap means writing the kept word that follows it."""
        prefixes, ahead, filled = state
        moved = words == template.words[rows, ahead]
        ahead, filled = ahead + moved, (filled + 1) * (~moved & (time > 0))
        prefixes, outputs = reader.read(prefixes, words)

        choices = template.words[rows, ahead, None].repeat(1, size + 2)
        log_probs = content.new_full(choices.shape, -torch.inf)
        log_probs[:, 0] = 0
        free = (template.gaps[rows, ahead] & (filled < LONGEST_FILL)).nonzero()[:, 0]
        next_kept = content[rows[free], ahead[free]]
        joined = infiller.joined(outputs[prefixes[free]], next_kept, filled[free])
        best, new = model.likeliest(joined, size + 1)  # One of them may be the kept word.
        places = slice(1, new.shape[1] + 1)
        log_probs[free, places] = best.masked_fill(new == choices[free, :1], -torch.inf)
        log_probs[free, 0] = -model.token_nll(joined, torch.full_like(free, eos))
        choices[free, places] = new
        if not time:  # No rewrite is empty.
            log_probs.masked_fill_(choices == eos, -torch.inf)
        return Proposal(log_probs, choices, (prefixes, ahead, filled))

    zeros = torch.zeros_like(sentences)
    return search_beams(propose, (sentences, zeros, zeros), size, infiller.tokens)


def draft_nll(model: Decoder, drafts: Batch, styles: Tensor, sentences: Tensor) -> Tensor:
    """What `model.nll` gives for each draft, in the style of its sentence."""
    reader, inputs, targets = PrefixReader(model, styles), drafts.inputs, drafts.closed
    rows, prefixes = torch.arange(drafts.size, device=styles.device), sentences
    nll = styles.new_zeros(drafts.size)
    for time in range(int(drafts.lengths.max()) + 1):
        going = drafts.lengths[rows] >= time
        rows = rows[going]
        prefixes, outputs = reader.read(prefixes[going], inputs[rows, time])
        parents, words, pair_of_draft = _distinct_pairs(prefixes, targets[rows, time])
        nll[rows] += model.token_nll(outputs[parents], words)[pair_of_draft]
    return nll


def _distinct_pairs(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Both parts of each distinct pair of ids, and which of those pairs each given one is."""
    pairs, which = (first << 32 | second).unique(return_inverse=True)
    return pairs >> 32, pairs & (2**32 - 1), which
