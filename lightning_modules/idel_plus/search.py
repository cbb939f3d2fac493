"""Filling the gaps by beam search, and scoring the results.

The drafts of one sentence mostly begin alike, so the language model reads each beginning once.
"""

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import Hypothesis, Proposal, State, search_beams
from disentext.lightning_modules.idel_plus.infiller import LONGEST_FILL, Infiller, Template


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
        own = content[rows[free], ahead[free]]
        joined = infiller.joined(outputs[prefixes[free]], own, filled[free])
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
        parents, words, own = _distinct_pairs(prefixes, targets[rows, time])
        nll[rows] += model.token_nll(outputs[parents], words)[own]
    return nll


def _distinct_pairs(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Both parts of each distinct pair of ids, and which of those pairs each given one is."""
    pairs, which = (first << 32 | second).unique(return_inverse=True)
    return pairs >> 32, pairs & (2**32 - 1), which
