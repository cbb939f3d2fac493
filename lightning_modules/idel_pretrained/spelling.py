"""Between natural text and the tokens that the networks read and write."""

from collections.abc import Sequence

from disentext import hub
from disentext.backbone.tokens import Tokens
from disentext.datamodules.text.edits import natural
from disentext.lightning_modules.base import Blueprint

LONGEST = 1000  # Subwords. BART has places for few more.


class Subwords:
    """The pretrained model's own, so that any word can be read and written, with its capitals."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.tokenizer = own = hub.load_tokenizer(name, revision)
        kinds = "pad", "bos", "eos", "unk", "mask"
        self.tokens = Tokens(*(getattr(own, f"{kind}_token_id") for kind in kinds))

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """With a space first, so that a word is spelt alike at the start."""
        options = {"add_special_tokens": False, "split_special_tokens": True}
        spelt = self.tokenizer([f" {text}".rstrip() for text in texts], **options).input_ids
        return [ids[:LONGEST] for ids in spelt]

    def text(self, ids: list[int], source: str = "") -> str:
        return " ".join(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False).split())


class CorpusWords:
    """Their softmax is several times as cheap. Only a source's own unknown words can be written."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.known, self.tokenizer = blueprint.vocabulary, blueprint.tokenizer
        self.tokens = self.known.tokens

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.known.encode(self.tokenizer.tokenize(text)) for text in texts]

    def text(self, ids: list[int], source: str = "") -> str:
        words = self.known.text(ids, " ".join(self.tokenizer.tokenize(source))).split()
        return natural(words, self.tokenizer, source)
