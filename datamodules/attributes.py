"""From the labels as a corpus spells them to its styles, and how its attributes go together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from disentext.datamodules.rows import BETWEEN_LABELS
from disentext.styles import OPEN, Styles, style_key


def settle(uses: Mapping[str, int], attributes: Sequence[str]) -> tuple[Styles, np.ndarray]:
    """The styles, and the label of each spelling. `uses` counts the rows with each spelling."""
    if not attributes:
        names, labels = _merged(list(uses), list(uses.values()))
        return Styles(names), np.array(labels, np.int32)
    cells = [spelling.split(BETWEEN_LABELS) for spelling in uses]
    merged = [_merged([row[i] for row in cells], [*uses.values()]) for i in range(len(attributes))]
    styles = Styles.combining(
        dict(zip(attributes, (distinct for distinct, _ in merged), strict=True))
    )
    values = np.array([labels for _, labels in merged], np.int32).T
    return styles, styles.label(values).astype(np.int32)


def _merged(spellings: Sequence[str], counts: Sequence[int]) -> tuple[list[str], list[int]]:
    """The distinct values, each by its commonest spelling, and the index of each spelling's."""
    uses: Counter[str] = Counter()
    for spelling, count in zip(spellings, counts, strict=True):
        uses[spelling] += count
    names = {style_key(s): s for s in sorted(uses, key=lambda s: (uses[s], -len(s), s)) if s}
    order = sorted(names, key=lambda key: names[key].casefold().rstrip("."))
    indices = [order.index(style_key(spelling)) if spelling else OPEN for spelling in spellings]
    return [names[key] for key in order], indices


def tally(styles: Styles, labels: np.ndarray) -> dict[str, int]:
    """How many of the labels have each style or, with several attributes, each value."""
    counts = np.bincount(labels, minlength=len(styles))
    totals = [styles.totals(counts, place) for place in range(len(styles.sizes))]
    return dict(zip(styles.choices, np.concatenate(totals).tolist(), strict=True))


def associations(styles: Styles, labels: np.ndarray) -> Iterator[dict[str, Any]]:
    """For each two attributes, among the rows that have both: the counts, and Cramér's V."""
    columns = zip(styles.attributes, styles.values[labels].T, map(range, styles.sizes), strict=True)
    for pair in combinations(columns, 2):
        from scipy.stats.contingency import association, crosstab

        names, values, levels = zip(*pair, strict=True)
        counts = crosstab(*values, levels=levels).count
        seen = counts[counts.any(1)][:, counts.any(0)]
        yield {
            "attributes": list(names),
            "counts": counts.tolist(),
            "cramers_v": round(association(seen), 2) if min(seen.shape) > 1 else None,
        }
