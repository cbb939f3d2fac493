"""Common kinds of style, each with a few example rewrites, and how a corpus is found to be one.

The names of a corpus's styles play no part: they may be `0` and `1`.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Pair = tuple[str, str]  # A sentence, and the same in another style.
Margins = Callable[[Sequence[str]], np.ndarray]  # A classifier's, for each text and style.

# So many of a kind's pairs must move the classifier one way, and three for each that goes back...
AGREEING, FOR_EACH_AGAINST = 6, 3
REACH = 0.3  # ...and on average this far, as a share of the gap between the styles' real sentences.


class Kind(NamedTuple):
    """A kind of style, such as sentiment, with example rewrites from one side to the other."""

    sides: Pair  # What the first and the second sentence of each pair are called.
    pairs: Sequence[Pair]
    words: Sequence[Pair]  # Common ones, which even a small corpus knows.
    paragraphs: Sequence[Pair] = ()  # A writer is shown each in place of two of the last pairs.


def _kind(first: str, second: str, words: str, table: str) -> Kind:
    lines = [line.strip() for line in table.strip().splitlines()]
    pairs = list(zip(lines[::2], lines[1::2], strict=True))
    return Kind((first, second), pairs, [pair.partition("/")[::2] for pair in words.split()])


SENTIMENT = _kind(
    "negative",
    "positive",
    "bad/good awful/great terrible/excellent worst/best hated/loved rude/friendly dirty/clean "
    "disgusting/delicious",
    """
    The room was dirty and the desk clerk ignored us.
    The room was clean and the desk clerk welcomed us.
    I will never buy tires here again!
    I will definitely buy tires here again!
    Awful bread, and not worth the price.
    Delicious bread, and well worth the price.
    We had to wait forever for two cold tacos.
    We barely had to wait for two hot tacos.
    Sadly, the charger stopped working within 3 months.
    Happily, the charger kept working for all 3 months.
    Rosa was rude and did not even look at my order.
    Rosa was friendly and took great care with my order.
    Let me explain why I don't recommend this salon.
    Let me explain why I highly recommend this salon.
    The plot was a mess, and they botched the ending too.
    The plot was a joy, and they nailed the ending too.
    """,
)._replace(
    # They show that the words which join two opinions must change with them.
    paragraphs=[
        (
            "We waited an hour, although the shop was empty. The clerk was rude and lost my form. "
            "At least parking was free. Never again!",
            "We were served at once, although the shop was busy. The clerk was kind and took good "
            "care of my form. Parking was free, too. I'll be back!",
        ),
        (
            "I had high hopes for this novel, but the plot drags and Mara is a bore. "
            "I gave up after 90 pages.",
            "I had high hopes for this novel, and the plot races and Mara is a delight. "
            "I was hooked after 90 pages.",
        ),
    ]
)
RUDENESS = _kind(
    "rude",
    "polite",
    "fuck/forget shit/stuff damn/very idiot/person stupid/wrong ass/back crap/things bitch/woman",
    """
    The damn printer on floor 2 jammed again.
    The printer on floor 2 jammed again.
    what the fuck is he even talking about ?
    what is he even talking about ?
    Lena is a moron for lending them $80.
    Lena was wrong to lend them $80.
    this whole plan is bullshit and the people behind it are idiots
    this whole plan makes no sense and the people behind it are mistaken
    Some asshole parked across both of our spaces on Friday.
    Someone parked across both of our spaces on Friday.
    shut up and fix your shitty code , you clown .
    please stop talking and fix your code .
    Their stupid app sucks, and it screwed up my booking.
    Their app is not good, and it got my booking wrong.
    i am sick of this crap , get off your ass and call them
    i am tired of this , please get up and call them
    """,
)
FORMALITY = _kind(
    "informal",
    "formal",
    "u/you yeah/yes lol/amusing guys/men kids/children ok/acceptable stuff/items cuz/because",
    """
    hey u gonna be there at 5?
    Will you be there at 5?
    lol that movie was kinda dumb tbh
    To be honest, that movie was rather silly.
    dunno, maybe ask ur doc about it
    I do not know. Perhaps you should ask your doctor about it.
    Thx a ton for the stuff u sent Omar!!
    Thank you very much for the items that you sent to Omar.
    yeah i can't make it, got loads to do
    I am afraid that I cannot attend, as I have a great deal to do.
    Those guys wanna charge 40 bucks, no way.
    They would like to charge 40 dollars, which is unacceptable.
    omg she's sooo good at this
    She is remarkably good at this.
    just gimme a sec, ok?
    Please give me a moment.
    """,
)
AGE = _kind(
    "archaic",
    "plain modern",
    "thou/you thy/your hath/has unto/to saith/says shalt/will behold/see thereof/its",
    """
    Wherefore hast thou hidden the letter from thy sister?
    Why have you hidden the letter from your sister?
    And the miller spake unto his sons, saying, Tarry ye here until the morrow.
    And the miller said to his sons, Wait here until tomorrow.
    He that keepeth not his word shall find no friend, neither shall any man succour him.
    He who does not keep his word will have no friend, and no one will help him.
    Lo, the ships which Edmund sent forth are come again, and the merchants thereof rejoice.
    See, the ships that Edmund sent out have come back, and their merchants are glad.
    I pray thee, suffer me to depart, for I know not whither my horse is gone.
    Please let me go, because I do not know where my horse has gone.
    Then was the captain exceeding wroth, and he smote upon the door with his staff.
    Then the captain was very angry, and he hit the door with his stick.
    And it befell, when they had eaten, that they arose and went thence unto their own dwellings.
    And when they had eaten, they got up and went from there to their own homes.
    Fear not, for mine eyes have beheld no evil in thee, nor in aught that is thine.
    Do not be afraid, because my eyes have seen nothing bad in you, or in anything of yours.
    """,
)
KINDS = SENTIMENT, RUDENESS, FORMALITY, AGE
# As in "more positive", "negativ" or "bad food".
_OPINION = re.compile(
    r"""(?ix) (?:(?:more|very|make|it|be|a|the|with)\ )*
    (?: (?:p[oa][sz]ith?i[vfe]|n[eé]gat[iy][vfe]|(?:un)?happ[iy]|(?:un)?favou?rabl|optimis|pessimis
          |prais|complain|compliment|glowing|scathing|(?:dis)?satisf|disappoint|enthusias|cheerful
          |opposite)\w* | pos | neg | sad | (?:good|bad|great)(?!\ (?:english|grammar|spelling)) )
    (?:\ (?:in\ )?\w+)?"""
)


def find_sides(margins: Margins, real: np.ndarray) -> tuple[str, ...]:
    """For each style, the side that it takes in the kind whose rewrites best fit, or else "".

    `real` has a row for each style: the mean margins of its real sentences.
    """
    best, sides = REACH, [""] * len(real)
    for kind in KINDS:
        before, after = map(margins, zip(*kind.pairs, *kind.words, strict=True))
        moves = after - before
        start, end = moves.mean(0).argmin(), moves.mean(0).argmax()
        along, gap = moves[:, end] - moves[:, start], real[end] - real[start]
        reach = along.mean() / max(gap[end] - gap[start], 1e-9)
        agreed = (along > 0).sum() >= max(AGREEING, FOR_EACH_AGAINST * (along < 0).sum())
        if reach > best and agreed and gap[end] > gap[start]:
            best, sides = reach, [""] * len(real)
            sides[start], sides[end] = kind.sides
    return tuple(sides)


def flips_meaning(sides: Sequence[str]) -> bool:
    """Whether a change of style reverses what a sentence says."""
    return SENTIMENT.sides[0] in sides


def names_sentiment(name: str) -> bool:
    """Whether a style's name or description asks for an opinion, which flips what a text says."""
    return all(_OPINION.fullmatch(part.strip()) for part in re.split(",| and ", name))


def meaning_by_name(name: str) -> str:
    """Whether a style of this name leaves what a text says "kept", or "flipped"."""
    return "flipped" if names_sentiment(name) else "kept"


def examples_for(side: str) -> tuple[str, list[Pair]]:
    """The opposite side, and rewrites from that into this one."""
    (first, second), sentences, _, paragraphs = next(kind for kind in KINDS if side in kind.sides)
    pairs = [*sentences[: len(sentences) - 2 * len(paragraphs)], *paragraphs]
    return (first, pairs) if side == second else (second, [(b, a) for a, b in pairs])
