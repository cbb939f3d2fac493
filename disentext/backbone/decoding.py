"""Greedy, sampled and beam decoding for any decoder. Finished sentences leave the batch."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from disentext.backbone.batch import Tokens
from disentext.backbone.config import Decoding

State = tuple[Tensor, ...]  # The first dimension of each part runs over sentences.
Step = Callable[[Tensor, State], tuple[Tensor, State]]
Hypothesis = tuple[float, list[int]]  # A log-probability and its words.


class Bounds(NamedTuple):
    """The limits within which each sentence is decoded."""

    limits: Tensor  # The most tokens.
    unknown: Tensor  # Whether it may have the unknown token.

    def at(self, rows: Tensor) -> "Bounds":
        """The bounds of some of the sentences."""
        return Bounds(self.limits[rows], self.unknown[rows])


class Proposal(NamedTuple):
    """The likeliest next tokens of each hypothesis."""

    log_probs: Tensor
    words: Tensor
    state: State


def decode(
    step: Step, state: State, bounds: Bounds, decoding: Decoding, tokens: Tokens
) -> list[list[int]]:
    """Write at least one token for each sentence, within its bounds."""
    if decoding.strategy == "beam":
        beams = beam_search(step, state, bounds, decoding.beam_size, tokens)
        return [max(beam, key=lambda h: h[0] / (len(h[1]) + 1))[1] for beam in beams]

    limits = bounds.limits
    rows = torch.arange(len(limits), device=limits.device)
    written = limits.new_full((len(limits), int(limits.max()) + 1), tokens.pad)
    words = torch.full_like(rows, tokens.bos)
    for time in range(written.shape[1]):
        log_probs, state = step(words, state)
        _constrain(log_probs, time, bounds.at(rows), tokens)
        words = _choose(log_probs, decoding)
        going = (words != tokens.eos).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(rows):
            rows, words, state = rows[going], words[going], _select(state, going)
        written[rows, time] = words
    return [[word for word in row if word != tokens.pad] for row in written.tolist()]


def decode_padded(
    step: Step, state: State, bounds: Bounds, decoding: Decoding, tokens: Tokens, width: int
) -> tuple[Tensor, Tensor]:
    """`decode` without a beam, as padded words and their lengths.

    Every sentence stays in the batch for `width` steps, so that nothing waits for the device.
    """
    words, written = torch.full_like(bounds.limits, tokens.bos), []
    going = torch.ones_like(words, dtype=torch.bool)
    for time in range(width):
        log_probs, state = step(words, state)
        _bar_special_tokens(log_probs, time, bounds, tokens)
        words = _choose(log_probs, decoding)
        going = going & (words != tokens.eos) & (bounds.limits > time)
        written.append(words.masked_fill(~going, tokens.pad))
    padded = torch.stack(written, 1)
    return padded, (padded != tokens.pad).sum(1)


def beam_search(
    step: Step, state: State, bounds: Bounds, size: int, tokens: Tokens
) -> list[list[Hypothesis]]:
    """Up to `size` finished hypotheses a sentence, from a decoder that scores every token."""

    def propose(words: Tensor, state: State, owners: Tensor, time: int) -> Proposal:
        log_probs, state = step(words, state)
        _constrain(log_probs, time, bounds.at(owners), tokens)
        return Proposal(*log_probs.topk(min(size, log_probs.shape[1])), state)

    return search_beams(propose, state, size, tokens)


def search_beams(
    propose: Callable[[Tensor, State, Tensor, int], Proposal],
    state: State,
    size: int,
    tokens: Tokens,
) -> list[list[Hypothesis]]:
    """Beam search over any model. Each hypothesis that ends narrows its sentence's beam by one.

    `propose` is given each live hypothesis's last token, state and sentence, and the time.
    """
    count, device = len(state[0]), state[0].device
    finished: list[list[Hypothesis]] = [[] for _ in range(count)]
    room = torch.full((count,), size, device=device)
    owners = torch.arange(count, device=device)
    slots, scores = torch.zeros_like(owners), torch.zeros(count, device=device)
    written = torch.full((count, 1), tokens.bos, device=device)
    while len(owners):
        best, words, state = propose(written[:, -1], state, owners, written.shape[1] - 1)
        grid = best.new_full((count, size, best.shape[1]), -torch.inf)
        grid[owners, slots] = scores[:, None] + best
        row_of = owners.new_zeros(count, size)
        row_of[owners, slots] = torch.arange(len(owners), device=device)

        top, places = grid.flatten(1).topk(size)
        kept = top.isfinite() & (torch.arange(size, device=device) < room[:, None])
        owners, slots = kept.nonzero(as_tuple=True)
        scores, places = top[kept], places[kept]
        parents = row_of[owners, places // best.shape[1]]
        written = torch.cat([written[parents], words[parents, places % best.shape[1], None]], 1)

        ended = written[:, -1] == tokens.eos
        results = owners[ended].tolist(), scores[ended].tolist(), written[ended, 1:-1].tolist()
        for owner, score, sentence in zip(*results, strict=True):
            finished[owner].append((score, sentence))
        room -= torch.bincount(owners[ended], minlength=count)
        owners, slots, scores, written = _select((owners, slots, scores, written), ~ended)
        state = _select(state, parents[~ended])
    return finished


def _choose(log_probs: Tensor, decoding: Decoding) -> Tensor:
    if decoding.strategy == "sample":
        return _draw((log_probs / decoding.temperature).softmax(-1))
    return log_probs.max(-1).indices


def _draw(probabilities: Tensor) -> Tensor:
    """Sample by the inverse CDF: one random number a row, where `multinomial` takes one a word."""
    totals = probabilities.cumsum(-1)
    # The point is above 0, so the first total to reach it is never that of an impossible word.
    points = (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:]
    return torch.searchsorted(totals, points)[:, 0]


def _constrain(log_probs: Tensor, time: int, bounds: Bounds, tokens: Tokens) -> None:
    _bar_special_tokens(log_probs, time, bounds, tokens)
    ending = log_probs[:, tokens.eos].clone()
    log_probs[(bounds.limits <= time).nonzero()[:, 0]] = -torch.inf
    log_probs[:, tokens.eos] = ending


def _bar_special_tokens(log_probs: Tensor, time: int, bounds: Bounds, tokens: Tokens) -> None:
    for token in tokens.pad, tokens.bos, tokens.mask:
        log_probs[:, token].fill_(-torch.inf)
    if time == 0:  # No sentence is empty.
        log_probs[:, tokens.eos].fill_(-torch.inf)
    log_probs[:, tokens.unk].masked_fill_(~bounds.unknown, -torch.inf)


def _select(state: State, rows: Tensor) -> State:
    return tuple(part[rows] for part in state)


def style_fit(logits: Tensor) -> Tensor:
    """Softened log-probabilities, so that a clear change of style still beats a doubtful one."""
    return (logits / 2).log_softmax(-1)


def as_drawn(scores: Tensor, decoding: Decoding) -> Tensor:
    """The scores, with Gumbel noise when sampling: the highest is then a draw by their softmax."""
    if decoding.strategy != "sample":
        return scores
    return scores / decoding.temperature - torch.empty_like(scores).exponential_().log()
