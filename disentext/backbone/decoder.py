"""What every backbone's decoders offer: likelihoods, soft text and decoding."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import Batch, Tokens
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.decoding import Bounds, State, decode, decode_padded
from disentext.errors import DisentextError


class SoftText(NamedTuple):
    """Sentences with a distribution over tokens at each place, so that gradients pass."""

    outputs: Tensor  # The decoder's: (sentences, steps, dim)
    probabilities: Tensor  # (sentences, steps, len(ids))
    ids: Tensor  # The tokens that take part.

    def as_vectors(self, table: Tensor, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """The expected word vectors, and each sentence's length up to its likely end token."""
        going = self.ids[self.probabilities.argmax(-1)] != tokens.eos
        return self.probabilities @ table[self.ids], going.cumprod(1).sum(1).clamp(min=1)


class CodeProjection(nn.Linear):
    """A code as `count` vectors of a decoder's size: one for each of the content code's.

    What comes before the content code, such as the style, goes into all of them.
    """

    def __init__(self, config: ModelConfig, code_dim: int, dim: int) -> None:
        self.count = config.content_vectors if code_dim >= config.content_dim else 1
        self.content_dim = config.content_dim if self.count > 1 else code_dim
        inputs = code_dim - self.content_dim + self.content_dim // self.count
        super().__init__(inputs, dim, bias=False)

    def forward(self, code: Tensor) -> Tensor:
        shared = code[:, None, : -self.content_dim].expand(-1, self.count, -1)
        content = code[:, -self.content_dim :].unflatten(1, (self.count, -1))
        return super().forward(torch.cat([shared, content], -1))


def at_places(vectors: Tensor, first: int, steps: int) -> Tensor:
    """Each sentence's vectors for `steps` places from `first` on. They start again at their end."""
    places = torch.arange(first, first + steps, device=vectors.device)
    return vectors.index_select(1, places % vectors.shape[1])


class Decoder(nn.Module, ABC):
    """p(x | code). A backbone supplies `start`, `read` and `softmax`; the rest follows."""

    dim: int  # Of the outputs.
    # Gives log-probabilities from (outputs, token vectors), and has `nll`. Decoders may share it.
    softmax: nn.Module

    def __init__(self, embedding: nn.Embedding, tokens: Tokens, word_dropout: float) -> None:
        super().__init__()
        self.embedding, self.tokens, self.word_dropout = embedding, tokens, word_dropout

    @abstractmethod
    def start(self, code: Tensor) -> State:
        """The state before the first token, for a batch of codes."""

    @abstractmethod
    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        """Run over some token vectors: the output at each of them, and the state after the last."""

    def read_whole(self, vectors: Tensor, state: State) -> Tensor:
        """The outputs of `read` alone, for whole sentences. A decoder may then keep no cache."""
        return self.read(vectors, state)[0]

    def attend(self, state: State, vectors: Tensor, lengths: Tensor) -> State:
        """A first state in which the decoder also sees a vector for each token of a sentence."""
        raise DisentextError(
            "this method needs an encoder-decoder; set model.backbone=pretrained, and name one "
            "such as facebook/bart-base as model.pretrained"
        )

    def log_probs(self, outputs: Tensor, among: Tensor | None = None) -> Tensor:
        """The log-probability of every next token, or only of the commonest ones, `among`."""
        log_probs = self.softmax(outputs, self.embedding.weight)
        return log_probs if among is None else log_probs[:, among]

    def likeliest(self, outputs: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The log-probabilities and ids of the `count` likeliest tokens, special ones aside."""
        log_probs = self.log_probs(outputs)
        log_probs[:, self.tokens.special] = -torch.inf
        return log_probs.topk(min(count, log_probs.shape[1]))

    def token_nll(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The negative log-likelihood of one target token for each output."""
        return self.softmax.nll(outputs, self.embedding.weight, targets)  # type: ignore[operator]

    def teacher_forced(self, batch: Batch, code: Tensor) -> Tensor:
        """The output at each place, given the true tokens before it."""
        return self._forced_from(batch, self.start(code))

    def _forced_from(self, batch: Batch, state: State) -> Tensor:
        inputs = batch.inputs
        if self.training and self.word_dropout:
            draws = torch.rand(inputs.shape, device=inputs.device)
            hidden = draws.gather(1, self.tokens.word_starts(inputs)) < self.word_dropout
            inputs = inputs.masked_fill(hidden & (inputs != self.tokens.bos), self.tokens.mask)
        return self.read_whole(self.embedding(inputs), state)

    def score(self, batch: Batch, outputs: Tensor) -> Tensor:
        """Each sentence's negative log-likelihood, given its teacher-forced `outputs`."""
        if batch.fixed:  # Every word at every place: the shortcuts' shapes depend on the words.
            log_probs = self.log_probs(outputs.flatten(0, 1))
            return batch.per_sentence(F.nll_loss(log_probs, batch.targets, reduction="none"))
        real = outputs.flatten(0, 1).index_select(0, batch.real)
        return batch.per_sentence(self.token_nll(real, batch.targets))

    def nll(self, batch: Batch, code: Tensor) -> Tensor:
        """-log p(x | code), one value a sentence."""
        return self.score(batch, self.teacher_forced(batch, code))

    def nll_from(self, batch: Batch, state: State) -> Tensor:
        """Each sentence's negative log-likelihood, starting from a state in place of a code."""
        return self.score(batch, self._forced_from(batch, state))

    def write_softly(
        self, code: Tensor, steps: int, temperature: float, top: int | None, gumbel: bool
    ) -> SoftText:
        """Run freely, reading at each step the expected vector of the token before.

        Only the `top` commonest tokens take part, since each step multiplies them all twice.
        """
        table, state, outputs, probabilities = self.embedding.weight, self.start(code), [], []
        ids = self.tokens.commonest_ids(len(table), top, code.device)
        vector, frequent = table[self.tokens.bos].expand(len(code), -1), table.index_select(0, ids)
        for _ in range(steps):
            output, state = self.read(vector[:, None], state)
            logits = self.log_probs(output[:, 0], ids)
            if gumbel:
                logits = logits - torch.empty_like(logits).exponential_().clamp(min=1e-20).log()
            outputs.append(output)
            probabilities.append((logits / temperature).softmax(-1))
            vector = probabilities[-1] @ frequent
        return SoftText(torch.cat(outputs, 1), torch.stack(probabilities, 1), ids)

    def step(self, words: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one token a sentence, and give the next one's log-probabilities and the state."""
        outputs, state = self.read(self.embedding(words[:, None]), state)
        return self.log_probs(outputs[:, 0]), state

    def write(self, code: Tensor, bounds: Bounds, decoding: Decoding) -> list[list[int]]:
        """Decode a sentence of token ids from each code."""
        return decode(self.step, self.start(code), bounds, decoding, self.tokens)

    def write_padded(
        self, code: Tensor, bounds: Bounds, decoding: Decoding, width: int
    ) -> tuple[Tensor, Tensor]:
        """Decode for exactly `width` steps, and give the padded ids and their lengths."""
        return decode_padded(self.step, self.start(code), bounds, decoding, self.tokens, width)
