"""Subwords, in which a model can write any word and keep its capitals."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from disentext.backbone.batch import Tokens
from disentext.files import digest

ROLES = ("pad", "bos", "eos", "unk", "mask")
WORD_START = ("Ġ", "▁")  # The two ways in which tokenisers spell the space before a word.
LONGEST = 500  # The subwords of a text that are read. Many models have places for few more.


class Subwords:
    """A transformers tokeniser, as a method needs it.

    A method needs five distinct special tokens. Those that the tokeniser lacks are `added`.

    Args:
        common_words: The corpus's words, commonest first. They say which subwords are common.
    """

    def __init__(self, tokenizer: Any, common_words: Sequence[str]) -> None:
        self.tokenizer, self.added = tokenizer, list[int]()
        special: dict[str, int] = {}
        for role in "eos", "pad", "bos", "unk", "mask":  # The end token is the last to give way.
            token = getattr(tokenizer, f"{role}_token_id")
            if token is None or token in special.values():
                tokenizer.add_tokens(name := f"<|{role} of disentext|>", special_tokens=True)
                self.added.append(token := tokenizer.convert_tokens_to_ids(name))
            special[role] = token
        pieces = [piece or "" for piece in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]
        # Each subword as it stands in running text, with any space before it.
        self.spellings = [
            f" {text.lstrip()}" if piece.startswith(WORD_START) else text
            for piece in pieces
            for text in [tokenizer.convert_tokens_to_string([piece])]
        ]
        continuing = {i for i, text in enumerate(self.spellings) if text[:1].isalnum()}
        self.words = [
            f"##{text}" if i in continuing else text.strip().lower()
            for i, text in enumerate(self.spellings)
        ]
        roles = [special[role] for role in ROLES]
        by_frequency = dict.fromkeys(chain(roles, *self.ids(common_words), range(len(pieces))))
        self.identity = digest(pieces, [*by_frequency])
        self.tokens = Tokens(
            **special, continuations=frozenset(continuing), by_frequency=[*by_frequency]
        )

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text. A space comes first, so that a word is spelt alike at the start."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        spaced = [f" {text}".rstrip() for text in texts]
        spelt = self.tokenizer(spaced, **options).input_ids if spaced else []
        return [ids[:LONGEST] for ids in spelt]

    def text(self, ids: Sequence[int]) -> str:
        """The natural text of some ids."""
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return " ".join(self.tokenizer.decode(ids, **options).split())


def learn(texts: Sequence[str], size: int) -> str:
    """A byte-level BPE of at most `size` subwords, as JSON.

    No subword is long, joins digits or crosses punctuation, so none is a whole address or key.
    """
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer, as_bytes = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=3,
        max_token_length=16,
        special_tokens=[f"<{role}>" for role in ROLES],
        initial_alphabet=as_bytes.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((f" {text}" for text in texts), trainer)
    return tokenizer.to_str()


def from_json(learnt: Any) -> Any:
    """The transformers tokeniser for what `learn` gave."""
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    special = {f"{role}_token": f"<{role}>" for role in ROLES}
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(learnt), **special)
