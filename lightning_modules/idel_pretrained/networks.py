"""Around a pretrained model: from text to its tokens, and from its outputs to the two codes."""

from collections.abc import Sequence

from torch import Tensor, nn

from disentext import hub
from disentext.backbone.batch import Tokens
from disentext.backbone.encoder import Code, CodeHead
from disentext.datamodules.text.edits import natural
from disentext.lightning_modules.base import Blueprint

LONGEST = 1000  # Subwords. BART has places for few more.


class StyleHead(CodeHead):
    """q(s | x), from a standardised mean of the encoder's outputs.

    BART's means are all much alike. Otherwise the code's noise drowns their differences before the
    classifier has found the style in them.
    """

    def __init__(self, inputs: int, dim: int, variational: bool) -> None:
        super().__init__(inputs, dim, variational)
        self.standardise = nn.BatchNorm1d(inputs, affine=False)

    def forward(self, summary: Tensor) -> Code:
        # Scaled down, since a step of Adam moves all of a wide layer's weights at once.
        return super().forward(self.standardise(summary) * min(8 / summary.shape[1] ** 0.5, 1))


class ContentHead(nn.Module):
    """It starts as the identity, and can learn to take `rank` directions out of each vector.

    Without it the style code would be a function of the content code, and no bound could part them.
    It is linear, so it also turns the outputs' mean into the content code's.
    """

    def __init__(self, dim: int, rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(dim, rank, bias=False), nn.Linear(rank, dim, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors + self.up(self.down(vectors))


class Subwords:
    """The pretrained model's own tokens, in which any word can be written, with its capitals."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.tokenizer = hub.load_tokenizer(name, revision)
        kinds = "pad", "bos", "eos", "unk", "mask"
        self.tokens = Tokens(*(getattr(self.tokenizer, f"{kind}_token_id") for kind in kinds))

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text. A space comes first, so that a word is spelt alike at the start."""
        options = {"add_special_tokens": False, "split_special_tokens": True}
        spelt = self.tokenizer([f" {text}".rstrip() for text in texts], **options).input_ids
        return [ids[:LONGEST] for ids in spelt]

    def text(self, ids: list[int], source: str = "") -> str:
        """The natural text of some ids."""
        return " ".join(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False).split())


class CorpusWords:
    """The corpus's words as tokens: a cheaper softmax, which can write no other word."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.known, self.tokenizer = blueprint.vocabulary, blueprint.tokenizer
        self.tokens = self.known.tokens

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each natural text."""
        return [self.known.encode(self.tokenizer.tokenize(text)) for text in texts]

    def text(self, ids: list[int], source: str = "") -> str:
        """The natural text of some ids, with the unknown words and the capitals of `source`."""
        words = self.known.text(ids, " ".join(self.tokenizer.tokenize(source))).split()
        return natural(words, self.tokenizer, source)
