"""p(x | code): an RNN that starts from the code and sees it again at every word."""

import torch
from torch import Tensor, nn

from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import State
from disentext.backbone.rnn.encoder import CELLS, run_rnn
from disentext.backbone.rnn.positions import Positions
from disentext.backbone.rnn.softmax import SOFTMAXES, AdaptiveSoftmax
from disentext.backbone.tokens import Tokens


class RNNDecoder(Decoder):
    """p(x | code): an RNN that starts from the code and sees it again at every word."""

    def __init__(
        self, config: ModelConfig, embedding: nn.Embedding, tokens: Tokens, code_dim: int
    ) -> None:
        super().__init__(embedding, tokens, config.word_dropout)
        width, dim, layers = config.embedding_dim, config.decoder_dim, config.decoder_layers
        self.dim = dim
        self.dropout = nn.Dropout(config.dropout)
        self.rnn = CELLS[config.cell](width, dim, layers, batch_first=True)
        # Adding the code to the inputs and outputs costs one product a sentence. Joining it to
        # them would cost one a word.
        self.to_start = nn.Linear(code_dim, layers * dim * (2 if config.cell == "lstm" else 1))
        self.to_input = nn.Linear(code_dim, width)
        self.to_output = nn.Linear(code_dim, dim * (1 + config.positions))
        self.positions = Positions(dim) if config.positions else None
        self.softmax = SOFTMAXES[config.softmax](dim, embedding.weight)

    def start(self, code: Tensor) -> State:
        memory = self.to_start(code).view(len(code), -1, self.rnn.num_layers, self.rnn.hidden_size)
        place = torch.zeros(len(code), 1, dtype=torch.long, device=code.device)
        return memory, self.to_input(code), self.to_output(code), place

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        memory, to_input, to_output, place = state
        inputs = self.dropout(vectors) + to_input[:, None]
        parts = tuple(memory.permute(1, 2, 0, 3).float().contiguous())
        outputs, after = run_rnn(self.rnn, inputs, parts if len(parts) == 2 else parts[0])
        memory = torch.stack(after) if len(parts) == 2 else after[None]
        shift, *bound = to_output[:, None].split(self.rnn.hidden_size, -1)
        outputs, steps = self.dropout(outputs) + shift, vectors.shape[1]
        if self.positions is not None:
            # All the sentences of a batch are at the same place.
            places = place[:1] + torch.arange(steps, device=place.device)
            outputs = outputs + self.positions(bound[0], places)
        return outputs, (memory.permute(2, 0, 1, 3), to_input, to_output, place + steps)

    def likeliest(self, outputs: Tensor, count: int) -> tuple[Tensor, Tensor]:
        if isinstance(self.softmax, AdaptiveSoftmax) and count < self.softmax.sizes[0]:
            return self.softmax.likeliest(
                outputs, self.embedding.weight, count, self.tokens.special
            )
        return super().likeliest(outputs, count)

    def log_probs(self, outputs: Tensor, among: Tensor | None = None) -> Tensor:
        if among is None or self.tokens.by_frequency is not None:
            return super().log_probs(outputs, among)
        # The commonest tokens are the first ids, so the clusters of rare ones can be skipped.
        return self.softmax(outputs, self.embedding.weight, len(among))
