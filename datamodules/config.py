"""Which corpus to read, and how to prepare it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from disentext.errors import DisentextError, require_at_least, require_share, unknown

BUILT_IN = ("yelp", "amazon", "personality", "paradetox", "cebab", "toy")
TEST_SETS = ("references", "paper")
ALL = "all"  # As `label_column`: every column that could be an attribute.


@dataclass(unsafe_hash=True)  # So that a corpus can be remembered by its config.
class DataConfig:
    """A corpus and its preparation. A limit left at None takes that corpus's own default.

    Args:
        source: A built-in corpus, a file, a folder or a Hugging Face dataset id.
        text_column: The column of sentences, where it is not obvious.
        label_column: The column of styles, where it is not obvious. Several attributes are named
            as in `sentiment,tense`, or as `all`.
        style_columns: A parallel corpus's columns, as in `formal,informal`, where not obvious.
        group_column: Rows with the same value here stay on one side of a split.
        files: Where a folder has its splits and styles, as in `{split}.{style}.txt`.
        language: The language of your own text, as a code such as `de`, if it is misjudged.
        test_set: For Yelp and Amazon: `references`, the 1,000 lines with human rewrites, or
            `paper`, the split that the papers test on.
        min_count: Rarer training words become <unk>.
        max_vocabulary: The most words to keep, special tokens aside.
        max_length: Longer training sentences are cut to this many tokens.
        all_traits: For Personality-Captions: the 215 traits, not negative and positive.
        split_sentences: For your own text: make each sentence of a row an example of its own.
        split_seed: Chooses the dev and test sentences where the source has no such splits.
        encoding: The encoding of your own text files, where it cannot be told.
        separator: The character between a table's cells, where it is not found. `tab` is a tab.
        quote: The quotes around a table's cells, where not found: `double`, `single` or `none`.
        keep_case: For your own text: keep capitals, so that a model learns them as style.
        sentence_ends: What finds where sentences end: `sentencex`, or punctuation `marks` alone.
        rules: The version of the rules that read your own text. Stored runs keep theirs: 2 may
            put one row's sentences in different splits, and 1 is how runs in format 1 read.
        agreement: For toy with both attributes: the share of training sentences that are negative
            and past, or positive and present.
        held_out: Styles, as in `Austen,Doyle`, that are kept out of every split, to judge the style
            code on. For toy, a combination such as `negative,past` that only the test set has.
        graded: Whether numbers are degrees on a scale. By default they are, if there are many.
    """

    source: str = "yelp"
    text_column: str | None = None
    label_column: str | None = None
    test_set: str = "references"
    min_count: int | None = None
    max_vocabulary: int | None = None
    max_length: int | None = None
    all_traits: bool = False
    split_sentences: bool = True
    split_seed: int = 0
    encoding: str | None = None
    separator: str | None = None
    keep_case: bool = False
    sentence_ends: Literal["sentencex", "marks"] = "sentencex"
    style_columns: str | None = None
    language: str | None = None
    rules: Literal[1, 2, 3] = 3
    agreement: float = 0.5
    held_out: str | None = None
    group_column: str | None = None
    files: str | None = None
    quote: Literal["auto", "double", "single", "none"] = "auto"
    graded: bool | None = None

    @property
    def names_several_attributes(self) -> bool:
        """Whether `label_column` asks for more than one attribute."""
        asked = self.label_column or (ALL if self.source == "cebab" else "")
        return asked == ALL or "," in asked

    def attributes_among(self, names: Sequence[str], usual: Sequence[str]) -> list[str]:
        """Which of a built-in corpus's attributes `label_column` chooses; by default, `usual`."""
        if self.label_column in (None, ALL):
            return list(names if self.label_column else usual)
        asked = list(dict.fromkeys(map(str.strip, str(self.label_column).lower().split(","))))
        for name in set(asked) - set(names):
            raise unknown(f"attribute of {self.source}", name, names)
        return asked

    @property
    def reads_as_rewriting(self) -> bool:
        """Whether training text is read as `transfer` reads it, with its markup hidden."""
        return self.rules > 1 and self.sentence_ends != "marks"

    @property
    def quote_mark(self) -> str:
        """The character that may enclose a cell."""
        return "'" if self.quote == "single" else '"'

    def __post_init__(self) -> None:
        if self.test_set not in TEST_SETS:
            raise unknown("test set", self.test_set, TEST_SETS)
        if self.separator in ("tab", "\\t"):
            self.separator = "\t"
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise DisentextError(f"the separator must be one character, not {self.separator!r}")
        if self.language and not re.fullmatch("[a-z]{2,3}", self.language):
            raise DisentextError(f"the language must be a code such as de, not {self.language!r}")
        if self.style_columns and "," not in self.style_columns:
            raise DisentextError("name two or more style columns, as in formal,informal")
        for name in ("keep_case", "group_column", "files") if self.source in BUILT_IN else ():
            if getattr(self, name):
                raise DisentextError(f"{name} is for your own text, and not for {self.source}")
        if "{style}" in (self.files or "") and (self.label_column or self.style_columns):
            raise DisentextError("name the styles by {style} in --files or by columns, not both")
        require_share(self, "agreement")
        skewed = self.agreement != DataConfig.agreement or (self.source == "toy" and self.held_out)
        if skewed and not (self.source == "toy" and self.names_several_attributes):
            raise DisentextError(
                "agreement and held_out are for toy with --label-column sentiment,tense"
            )
        require_at_least(1, self, "min_count", "max_vocabulary", "max_length")
