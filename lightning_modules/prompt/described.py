"""A task that has a description in the place of examples."""

from typing import NamedTuple

from disentext.chat.messages import Messages
from disentext.datamodules.text import kinds
from disentext.lightning_modules.prompt.task import Task, one_line

Example = tuple[str, str, str]  # A description, a sentence, and its rewrite.

# Of many styles, so that they teach only to follow the description and to change little.
EXAMPLES: list[Example] = [
    ("positive", *kinds.SENTIMENT.pairs[4]),
    ("without insults", *kinds.RUDENESS.pairs[2]),
    (
        "in the past tense",
        "Ida takes the 7:40 train to Leeds.",
        "Ida took the 7:40 train to Leeds.",
    ),
    ("formal", *kinds.FORMALITY.pairs[3]),
    (
        "in simple words",
        "We will leverage Acme's core competencies going forward.",
        "We will use Acme's main strengths from now on.",
    ),
    ("with no swearing", *kinds.RUDENESS.pairs[4]),
    ("in modern English", *kinds.AGE.pairs[0]),
]


class Described(NamedTuple):
    """In the place of a `Task`."""

    target: str
    origin: str = "original"

    def opening(self) -> str:
        shown = "".join(f"Sentence: {a}\nRewrite ({how}): {b}\n\n" for how, a, b in EXAMPLES)
        return f"Each sentence is rewritten as described, with its facts.\n\n{shown}Sentence:"

    def text(self, sentence: str) -> str:
        return f"{self.opening()} {one_line(sentence)}\nRewrite ({one_line(self.target)}):"

    def messages(self, sentence: str) -> Messages:
        return Task(self.origin, self.target, []).messages(sentence)
