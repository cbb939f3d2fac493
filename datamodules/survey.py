"""Everything that is decided by looking at a whole corpus: styles, splits and vocabulary.

The source is read once, into a temporary file. Only a few numbers for each sentence, and the word
counts, stay in memory.
"""

import hashlib
import itertools
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import combinations
from typing import IO, Any, NamedTuple

import numpy as np

from disentext.datamodules.config import DataConfig
from disentext.datamodules.rows import BETWEEN_LABELS, SPLITS, Notes, Row, Source
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.errors import DisentextError, unknown
from disentext.styles import MAX_STYLES, OPEN, Styles, style_key

TRAIN, DEV, TEST, LEAKED = range(4)  # The last: a test sentence that was taken out of dev.
HELD_OUT_SHARE, HELD_OUT_SIZE = 0.1, 2000  # A split that has to be made takes the smaller.
TAKEN = ("layout", "encoding", "separator")
MOST_CLASSES, LEVELS = 12, 5  # With more numbers they are degrees, and are put in so many levels.
FEW_SENTENCES, FEW_PER_STYLE = 2000, 50


class Survey(NamedTuple):
    """What was decided about a corpus. A row here is one sentence."""

    styles: Styles
    labels: np.ndarray  # For each row, an index into `styles`.
    splits: np.ndarray  # For each row, an index into `SPLITS`, or `LEAKED`.
    lengths: np.ndarray  # For each row, its tokens once training sentences are cut.
    pairs: np.ndarray  # For each row, the number that it shares with its rewrites, or 0.
    vocabulary: Vocabulary
    max_length: int
    report: dict[str, Any]
    unseen: list[Row]  # The sentences of the styles that are held out.


def survey(source: Source, config: DataConfig, spool: IO[bytes]) -> Survey:
    """Settle the styles, make the splits that the source lacks, and count what is in each.

    The sentences are written to the empty file `spool`, from which `spooled` reads them back.
    """
    notes = Notes()
    styles, numbers = _read(source, config, notes, spool)
    labels, splits, lengths, pairs, groups, keys = numbers
    if TRAIN not in splits and DEV in splits:  # Sets of references often come so.
        notes.remarks.append("there is no training split, so the dev split is used as one")
        splits[splits == DEV] = TRAIN
    _check_styles(source.name, styles, labels, splits, notes)
    if source.clean_dev:
        leaked = (splits == DEV) & np.isin(keys, keys[splits == TEST])
        splits[leaked | np.isin(pairs, pairs[leaked & (pairs > 0)])] = LEAKED
    used = splits != LEAKED
    made = [split for split in (TEST, DEV) if split not in splits]
    share = min(HELD_OUT_SHARE, HELD_OUT_SIZE / max(len(np.unique(keys)), 1))
    families = _families(keys, pairs)
    _, family, copies = np.unique(families, return_inverse=True, return_counts=True)
    # A sentence such as "Thanks.", with all its copies, would swamp a split.
    stock = (copies[family] > max(20, share * len(keys) / 10)) & source.as_rewriting
    groups, shared = _group_keys(families, groups)
    if shared.all() and not config.group_column:  # No sentence tells of its row.
        shared = ~shared
    for split in made:
        arrays = (array[~shared] for array in (splits, labels, groups, stock))
        splits[~shared] = _hold_out(split, share, bool(config.group_column), *arrays)

    max_length = config.max_length or source.max_length
    cut_lengths = np.where(splits == TRAIN, np.minimum(lengths, max_length), lengths)
    counts = [
        Counter(word for words, _ in spooled(spool, cut_lengths, splits == split) for word in words)
        for split in (TRAIN, DEV, TEST)
    ]
    vocabulary = Vocabulary.from_counts(
        counts[TRAIN],
        config.min_count or source.min_count,
        config.max_vocabulary or source.max_vocabulary,
    )

    def split_report(split: int) -> dict[str, Any]:
        rows = np.flatnonzero(splits == split)
        return {
            "sentences": len(rows),
            "styles": tally(styles, labels[rows]),
            "made": split in made,
            "mean_length": round(int(lengths[rows].sum()) / max(len(rows), 1), 1),
            "longest": int(lengths[rows].max(initial=0)),
            "coverage": _coverage(counts[split], vocabulary),
            "duplicates": len(rows) - len(np.unique(keys[rows])),
        }

    report: dict[str, Any] = {
        "sentences": int(used.sum()),
        "styles": tally(styles, labels[used]),
        "attributes": styles.attributes if styles.several else {},
        "together": list(associations(styles, labels[splits == TRAIN])),
        "other_columns": notes.other_columns,
        "columns": notes.columns,
        "language": notes.language or source.tokenizer.language,
        "pairs": len(np.unique(pairs[used & (pairs > 0)])),
        **{kind: ", ".join(notes.taken[kind]) or None for kind in TAKEN},
        "splits": {name: split_report(split) for split, name in enumerate(SPLITS)},
        "split_by": config.group_column or "row",
        "overlap": {
            f"{SPLITS[a]} in {SPLITS[b]}": _overlap(splits == a, splits == b, keys, groups)
            for a, b in ((DEV, TRAIN), (TEST, TRAIN), (TEST, DEV))
        },
        "left_out_of_dev": int((~used).sum()),
        "vocabulary": len(vocabulary),
        "max_length": max_length,
        "cut": int((cut_lengths < lengths).sum()),
        "skipped": dict(notes.skipped),
    }
    report["warnings"] = [*_warnings(report, notes), *_out_of_range(cut_lengths, splits)]
    return Survey(
        styles, labels, splits, cut_lengths, pairs, vocabulary, max_length, report, notes.unseen
    )


def spooled(
    spool: IO[bytes], lengths: np.ndarray, chosen: np.ndarray
) -> Iterator[tuple[list[str], bytes]]:
    """The sentences where `chosen` is true: their tokens, cut to `lengths`, and their raw line."""
    spool.seek(0)
    for line, length in itertools.compress(zip(spool, lengths.data, strict=True), chosen.data):
        text, _, raw = line.rpartition(b"\t")
        yield text.decode().split(" ")[:length], raw


def _read(
    source: Source, config: DataConfig, notes: Notes, spool: IO[bytes]
) -> tuple[Styles, list[np.ndarray]]:
    """The styles, and each sentence's label, given split, length, pair, group and seeded hash."""
    spellings: dict[str, int] = {}
    numbers, keys = array("q"), bytearray()
    names = config.held_out.split(",") if config.held_out and config.source != "toy" else []
    held_out = {style_key(name): name for name in names}
    for row in source.rows(notes):
        split, style, text, pair, raw, group = row
        if held_out and style_key(style) in held_out:
            notes.unseen.append(row._replace(style=held_out[style_key(style)]))
            continue
        spelling = spellings.setdefault(style, len(spellings))
        numbers.extend((spelling, SPLITS.index(split), text.count(" ") + 1, pair, group))
        keys += hashlib.blake2b(f"{config.split_seed} {text}".encode(), digest_size=8).digest()
        spool.write(f"{text}\t{raw}\n".encode(errors="replace"))
    if len(held_out) == 1:
        raise DisentextError("hold out at least two styles, since they are to be told apart")
    for name in {*held_out.values()} - {row.style for row in notes.unseen}:
        raise unknown("style to hold out", name, list(spellings)[:MAX_STYLES])
    spelt, *others = np.asarray(numbers).reshape(-1, 5).T
    uses = dict(zip(spellings, np.bincount(spelt).tolist(), strict=True))
    graded = config.graded if config.rules > 2 else bool(config.graded)
    styles, label_of_spelling = settle(uses, notes.attributes, graded)
    for place in styles.graded:
        levels = ", ".join([*styles.attributes.values()][place])
        notes.remarks.append(
            f"took the numbers for degrees, in the levels {levels}; if they name classes, "
            "give --no-graded"
        )
    return styles, [label_of_spelling[spelt], *others, np.frombuffer(keys, "<u8")]


def _families(keys: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """One key for all the rows that copies and rewrites join."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct, sentence = np.unique(keys, return_inverse=True)
    joined = np.flatnonzero((pairs[1:] == pairs[:-1]) & (pairs[1:] > 0))
    links = np.ones(len(joined), bool), (sentence[joined], sentence[joined + 1])
    _, family = connected_components(coo_array(links, (len(distinct),) * 2), directed=False)
    return distinct[np.unique(family, return_index=True)[1]][family[sentence]]


def _group_keys(families: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sentence, the key that it is split by, and whether different groups share it.

    A group's key is the sum of its distinct sentences' keys, so copies of a row have one key. A
    shared sentence keeps its own: if it tied its groups together, "Thanks." would tie them all.
    """
    import pandas as pd

    groups = np.where(groups > 0, groups, -np.arange(len(groups)))
    members = pd.DataFrame({"group": groups, "family": families}).drop_duplicates()
    keys = members.groupby("group")["family"].sum().loc[groups]
    shared = keys.groupby(families).transform("nunique").to_numpy() > 1
    return np.where(shared, families, keys), shared


def _overlap(first: np.ndarray, second: np.ndarray, keys: np.ndarray, groups: np.ndarray) -> int:
    """How many sentences of the first split have a copy, or some of their group, in the second."""
    return int((np.isin(keys[first], keys[second]) | np.isin(groups[first], groups[second])).sum())


def _hold_out(
    split: int,
    share: float,
    uneven: bool,
    splits: np.ndarray,
    labels: np.ndarray,
    keys: np.ndarray,
    stock: np.ndarray,
) -> np.ndarray:
    """`splits`, with a share of each style's training groups moved to `split`.

    Groups that may be `uneven`, such as books, are counted by their sentences.
    """
    train = splits == TRAIN
    free = train & ~stock & ~np.isin(keys, keys[~train])
    chosen, kept = [], []
    for label in range(labels.max(initial=0) + 1):
        in_style = labels == label
        # Sorted hashes are in a seeded random order that does not depend on the rows' own.
        candidates, sizes = np.unique(keys[free & in_style], return_counts=True)
        # One group is never taken, even as another style's sentence: each style must be trained.
        if uneven:
            # Beside one huge group, the first split must leave some of the others for the second.
            spare = (sizes.sum() - sizes.max(initial=0)) / 2
            chosen.append(candidates[_filling(sizes, min(round(share * in_style.sum()), spare))])
            kept.append(candidates[sizes.argsort(kind="stable")[-1:]])
        else:
            count = max(1, round(share * len(np.unique(keys[in_style]))))
            chosen.append(candidates[:count])
            kept.append(candidates[-1:])
    moved = np.setdiff1d(np.concatenate(chosen), np.concatenate(kept))
    return np.where(train & np.isin(keys, moved), split, splits)


def _filling(sizes: np.ndarray, room: float) -> np.ndarray:
    """The places of the first groups that fit in `room` sentences, or else of the smallest."""
    places = []
    for place, size in enumerate(sizes):
        if size <= room:
            places.append(place)
            room -= size
    return np.array(places) if places else sizes.argsort(kind="stable")[:1]


def _check_styles(
    name: str, styles: Styles, labels: np.ndarray, splits: np.ndarray, notes: Notes
) -> None:
    for attribute, values in styles.attributes.items():
        if len(values) < 2:
            contents = f"only the {attribute} {values[0]!r}" if values else "no labelled sentences"
            if styles.several and not values:
                contents += f" for {attribute}"
            skipped = "".join(f"; {line}" for line in notes.lines())
            raise DisentextError(
                f"{name} has {contents}, and at least two styles are needed{skipped}"
            )
    for style, count in tally(styles, labels[splits == TRAIN]).items():
        if not count:
            raise DisentextError(
                f"{name} has no training sentence in the style {style!r}; "
                "add some, or remove that style from the other splits"
            )


def _coverage(counts: Counter[str], vocabulary: Vocabulary) -> float:
    """The percentage of tokens that the vocabulary knows."""
    known = sum(n for word, n in counts.items() if word in vocabulary)
    return round(100 * known / max(counts.total(), 1), 2)


def _warnings(report: dict[str, Any], notes: Notes) -> Iterator[str]:
    yield from notes.lines()
    if count := report["left_out_of_dev"]:
        yield f"left {count:,} sentence(s) out of dev, because the test set has them too"
    if report["cut"]:
        yield (
            "{cut:,} training sentence(s) are long, and a method that trains on tokens cuts them "
            "to max_length, {max_length} tokens"
        ).format_map(report)
    train = report["splits"]["train"]
    size = train["sentences"] - train["duplicates"]
    if size < FEW_SENTENCES:
        yield (
            f"with {size:,} distinct training sentences, the corpus is too small to learn from, "
            "unless its text is very regular or the method is a pretrained one"
        )
    # A mistyped label or a spreadsheet's row of totals shows up as a style of its own.
    few = min(FEW_PER_STYLE, max(train["styles"].values()) // 5)
    if rare := [style for style, n in train["styles"].items() if n < few]:
        yield (
            f"{len(rare)} style(s) have under {few} training sentences, too few to learn; "
            f"check these labels: {', '.join(rare[:10])}{', ...' if len(rare) > 10 else ''}"
        )


def _out_of_range(lengths: np.ndarray, splits: np.ndarray) -> Iterator[str]:
    """A warning for dev or test, if many of its sentences are longer than any in training.

    Scores on such a split mostly measure how a model copes with lengths that it never saw.
    """
    longest = lengths[splits == TRAIN].max()
    for split, fate in (DEV, "do not choose the best weights"), (TEST, "will lose words"):
        over = lengths[splits == split] > longest
        if over.sum() > len(over) / 4:
            yield (
                f"{over.mean():.0%} of the {SPLITS[split]} sentences are longer than the "
                f"{longest} tokens that training reaches, and {fate}"
            )


def settle(
    uses: Mapping[str, int], attributes: Sequence[str], graded: bool | None = False
) -> tuple[Styles, np.ndarray]:
    """The styles, and the label of each spelling. `uses` counts the rows with each spelling.

    `graded` says whether numbers are degrees. With None they are, if an attribute has many.
    """
    columns = [
        [spelling.split(BETWEEN_LABELS)[place] for spelling in uses]
        for place in range(len(attributes) or 1)
    ]
    scales = [place for place, column in enumerate(columns) if _is_scale(column, graded)]
    if graded and not scales:
        raise DisentextError("--graded needs labels that are all numbers")
    counts, names, values = list(uses.values()), [], []
    for place, column in enumerate(columns):
        is_scale = place in scales
        distinct, indices = _merged(
            _levelled(column, counts) if is_scale else column, counts, is_scale
        )
        names.append(distinct)
        values.append(indices)
    if attributes:
        styles = Styles.combining(dict(zip(attributes, names, strict=True)))
        labels = styles.label(np.array(values, np.int32).T)
    else:
        styles, labels = Styles(*names), np.array(*values)
    styles.graded = scales
    return styles, labels.astype(np.int32)


def _is_scale(spellings: Sequence[str], graded: bool | None) -> bool:
    """Whether an attribute's labels are degrees. Classes that are numbered from 0 or 1 are not."""
    keys = {*map(style_key, filter(None, spellings))}
    numbers = {key for key in keys if isinstance(key, Decimal)}
    if graded is None:
        numbered = any(numbers == {*range(first, first + len(numbers))} for first in (0, 1))
        graded = len(numbers) > MOST_CLASSES and (not numbered or max(numbers) == 100)
    if not graded or len(numbers) < 0.9 * len(keys):
        return False
    for odd in keys - numbers:
        raise DisentextError(f"the label {odd!r} is no number; empty it, or give --no-graded")
    if (commas := [label for label in spellings if "," in label]) and all(
        label[-4:-3] == "," for label in commas
    ):
        raise DisentextError(f"{commas[0]} may be thousands or a decimal; write it with no comma")
    return True


def _levelled(numbers: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Each number's level. The levels have about as many rows, and each is named by its median."""
    import pandas as pd

    degrees = pd.Series([float(style_key(number or "nan")) for number in numbers])
    if degrees.nunique() <= MOST_CLASSES:
        return list(numbers)
    # A very common number gets a level to itself, and leaves the others to the rest.
    rows = degrees.repeat(np.minimum(counts, sum(counts) // LEVELS)).dropna()
    levels = (rows.rank(pct=True) * LEVELS).clip(upper=LEVELS - 1).astype(int)
    medians = rows.groupby(levels.to_numpy()).transform("quantile", interpolation="lower")
    names = medians.groupby(level=0).first().map("{:.10g}".format)
    return list(names.reindex(degrees.index, fill_value=""))


def _merged(
    spellings: Sequence[str], counts: Sequence[int], by_degree: bool
) -> tuple[list[str], list[int]]:
    """The distinct values, each by its commonest spelling, and the index of each spelling's."""
    uses: Counter[str] = Counter()
    for spelling, count in zip(spellings, counts, strict=True):
        uses[spelling] += count
    names = {style_key(s): s for s in sorted(uses, key=lambda s: (uses[s], -len(s), s)) if s}
    if len(names) > MAX_STYLES:
        raise DisentextError(
            f"there are over {MAX_STYLES:,} styles; name the column of styles with --label-column"
        )
    order = sorted(names, key=lambda key: key if by_degree else names[key].casefold().rstrip("."))
    indices = [order.index(style_key(spelling)) if spelling else OPEN for spelling in spellings]
    return [names[key] for key in order], indices


def tally(styles: Styles, labels: np.ndarray) -> dict[str, int]:
    """How many of the labels have each style or, with several attributes, each value."""
    counts = np.bincount(labels, minlength=len(styles))
    totals = [styles.totals(counts, place) for place in styles.places]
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
