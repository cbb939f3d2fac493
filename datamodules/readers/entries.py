"""From a table's records to the sentences that are trained on.

`entries` makes each record an `Entry`: raw text with its label, or with its rewrites. `examples`
settles the entries' styles, and splits and tokenises their text.
"""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from disentext.datamodules.config import ALL, DataConfig
from disentext.datamodules.readers.columns import (
    QUOTE,
    SAMPLE,
    Columns,
    Table,
    asked_columns,
    cell_text,
    choose_columns,
    column_key,
    columns_named_as,
    could_be_attributes,
    holds_sentences,
    label_of,
    rewrite_of,
    with_positions_named,
)
from disentext.datamodules.readers.parallel import dice, style_columns, trigrams
from disentext.datamodules.rows import BETWEEN_LABELS, NO_REWRITE, Notes, Row, split_named
from disentext.datamodules.text.sentences import SPLITTERS, language_of, sentence_tokens
from disentext.datamodules.text.tokenizer import Tokenizer, visible
from disentext.errors import DisentextError, unknown
from disentext.styles import style_key

MAX_SLIP = 2.0  # How much likeness, in all, a stretch of pairs may lose to their neighbours.

MAX_TEXT = 100_000  # characters
ORIGINAL = "original"  # The style of sources, where the targets do not tell it.
_BETWEEN_WORDS = re.compile(r" and | ?[/+&] ?| ")
_DECIMAL = re.compile(r"[+−-]?\d+,[05]")  # Or, as in half a star, it might be two numbered labels.


Sides = list[tuple[str | None, str]]  # Styles and texts. None stands for "not the target".


class Entry(NamedTuple):
    """A row of a source: one text with its style, or several that are rewrites of one another."""

    where: str
    split: str
    sides: Sides
    group: str = ""  # Its cell in the group column.


def labelled(labels: list[str]) -> str:
    """The style of a row, from its label for each attribute. It is empty if they all are."""
    return BETWEEN_LABELS.join(labels) if any(labels) else ""


def entries(table: Table, config: DataConfig, notes: Notes, style: str = "") -> Iterator[Entry]:
    """An entry for each record. `style` is that of the whole table, if its file's name gives it."""
    if not (sample := list(itertools.islice(table.records, SAMPLE))):
        raise DisentextError(f"{table.name} has no rows of data")
    names = list(dict.fromkeys(name for _, record in sample for name in record))
    columns = {name: [record.get(name) for _, record in sample] for name in names}
    config = with_positions_named(config, names)
    group = column_key(config.group_column or "")
    if config.group_column and group not in columns:
        raise DisentextError(f"{table.name}: {unknown('group column', group, columns)}")
    # The group column is no candidate for another role, unless the user has named it for one.
    asked = asked_columns(config, "text_column", "label_column")
    roles = {name: cells for name, cells in columns.items() if name != group or name in asked}
    used, sides = _form(table, roles, config, notes, style)
    has_spilt = _spill_test(table, columns, used, notes.attributes or [notes.columns.get("label")])
    for number, record in itertools.chain(sample, table.records):
        where = f"{table.name}, {table.unit} {number}"
        if has_spilt(record):
            raise DisentextError(f"{where}: a cell is in no named column; name it, or {QUOTE}")
        split = "" if "split" in (*used, group) else cell_text(record.get("split"))
        if split and not split_named(split):
            raise DisentextError(f"{where}: the split is {split!r}; use train, dev or test")
        cells = {name: _one_value(record.get(name), name, where) for name in used}
        member_of = label_of(record.get(group)).casefold() if group else ""
        yield Entry(where, split_named(split) or table.split, sides(cells), member_of)


def refusing_slips(entries: Iterator[Entry], config: DataConfig) -> Iterator[Entry]:
    """The same entries, unless some that were taken for pairs have slipped against each other.

    One lost line shifts every pair after it. Then sentences are more like the rewrites in nearby
    rows than like their own, and the sum of that excess grows (Page's CUSUM test).
    """
    recent: deque[list[set[str]]] = deque(maxlen=2)
    excess, start = 0.0, ""
    for entry in entries:
        yield entry
        guessed = len(entry.sides) > 1 and entry.sides[0][0] and not config.style_columns
        if config.rules < 3 or not guessed:
            continue
        texts = [trigrams(rewrite_of(text, config)) for _, text in entry.sides]
        gains = [
            max(max(dice(texts[0], row[side]), dice(row[0], texts[side])) for row in recent)
            - dice(texts[0], texts[side])
            for side in range(1, min(map(len, [texts, *recent])))
            if recent and {""} not in (texts[0], texts[side])
        ]
        start = start if excess else entry.where
        excess = max(excess + max(gains, default=0), 0)
        recent.append(texts)
        if excess > MAX_SLIP:
            raise DisentextError(
                f"{start}: from about here, sentences no longer stand beside their rewrites; "
                "look for a line that was lost or added"
            )


def _form(
    table: Table, columns: Columns, config: DataConfig, notes: Notes, style: str
) -> tuple[list[str], Callable[[dict[str, str]], Sides]]:
    """The columns that are read, and a function from their cells to a record's styles and texts."""
    if style:
        (text,) = choose_columns(table.name, columns, "text", config, taken=[])
        return [text], lambda cells: [(style, cells[text])]
    asked = config.text_column or config.label_column or config.style_columns
    usual = all(columns_named_as(columns, role, config) for role in ("text", "label"))
    output, labelled_target = "output", not holds_sentences(columns.get("target", []))
    if config.rules > 2 and labelled_target and output not in columns:
        output = "reference" if "reference" in columns else "rewrite"
    if config.rules > 1 and not (asked or usual) and columns.keys() >= {"source", output, "target"}:
        notes.take("layout", "pairs, as a source, an output and a target")
        return ["source", output, "target"], lambda cells: [
            (None, cells["source"]),
            (label_of(cells["target"]), cells[output]),
        ]
    if config.rules > 1 and (styles := style_columns(table, columns, config)):
        notes.take("layout", "pairs, with a column for each style")
        if not config.style_columns:
            _remark_on_ignored(table, columns, styles, notes)
        return list(styles), lambda cells: [(styles[name], cells[name]) for name in styles]
    (text,) = choose_columns(
        table.name, columns, "text", config, taken=columns_named_as(columns, "label", config)
    )
    if config.label_column == ALL and notes.columns:  # Every table has the first one's attributes.
        config = replace(config, label_column=notes.columns["label"])
    labels = choose_columns(table.name, columns, "label", config, taken=[text])
    if text in labels:
        raise DisentextError(f"{table.name}: {text!r} cannot be both the text and the label")
    notes.columns = {"text": text, "label": ",".join(labels)}
    notes.other_columns = could_be_attributes(columns, [text, *labels])
    if len(labels) > 1:
        notes.attributes = labels
    return [text, *labels], lambda cells: [
        (labelled([label_of(cells[name]) for name in labels]), cells[text])
    ]


def _remark_on_ignored(
    table: Table, columns: Columns, styles: dict[str, str], notes: Notes
) -> None:
    """Name the columns that a parallel table's pairs leave out, and the flags that read them."""
    if ignored := [name for name in columns if name not in (*styles, "split")]:
        advice = "if one is the label, use --label-column and --text-column"
        if wordy := [name for name in ignored if holds_sentences(columns[name], varied=False)]:
            every = ",".join(dict.fromkeys([*map(column_key, styles.values()), *wordy]))
            advice = f"for more styles, use --style-columns {every}"
        notes.remark_once(f"ignored the columns {', '.join(ignored):.99}; {advice}", table.name)


def _spill_test(
    table: Table, columns: Columns, used: list[str], labels: Sequence[str | None]
) -> Callable[[dict[str, Any]], bool]:
    """A test for a record whose cells have spilt into a nameless and mostly empty column.

    A separator in unquoted text pushes them there.
    """
    last = max(used, key=list(columns).index)
    spare = dict(itertools.pairwise(columns)).get(last, "")
    nameless = table.unit == "line" and spare.isdigit()
    if not nameless or 2 * sum(map(bool, columns[spare])) >= len(columns[spare]):
        return lambda _: False
    rows = zip(columns[last], columns[spare], strict=True)
    usual = {label_of(cell) for cell, after in rows if last in labels and not cell_text(after)}
    return lambda record: bool(cell_text(record[spare])) and label_of(record[last]) not in usual


def _one_value(value: Any, column: str, where: str) -> str:
    """A cell as text. A list of one value is that value, and a longer one is refused."""
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    if isinstance(value, list | dict | bytes):
        raise DisentextError(f"{where}: {column!r} holds a {type(value).__name__}, not one value")
    return cell_text(value)


class _Text(NamedTuple):
    tokens: str
    raw: str


def examples(
    entries: Iterator[Entry],
    tokenizer: Tokenizer,
    config: DataConfig,
    notes: Notes,
    whole_rows: bool = False,
) -> Iterator[Row]:
    """The tokenised sentences of each entry, numbered by the pair and the group that they are in.

    An entry that names no group is a group of its own.
    """
    groups: dict[str, int] = {}
    entries, pairs = _with_styles_settled(entries), itertools.count(1)
    if config.rules > 1:
        first = list(itertools.islice(entries, SAMPLE))
        texts = (text for entry in first for _, text in entry.sides)
        notes.language = config.language or language_of(texts)
        entries = _refusing_several_labels(itertools.chain(first, entries), config)
    if whole_rows or notes.attributes:  # Each label may be of another sentence of the row.
        config = replace(config, split_sentences=False)
    tokenizer = replace(tokenizer, language=notes.language or tokenizer.language)
    for number, (where, split, sides, name) in enumerate(entries, 1):
        group = groups.setdefault(name, number) if name else number if config.rules > 2 else 0
        if len(sides) > 1:
            sides = [(style, text if rewrite_of(text, config) else "") for style, text in sides]
        if any(len(text) > MAX_TEXT for _, text in sides):
            raise DisentextError(f"{where}: the text has over {MAX_TEXT:,} characters; break it up")
        read = [(style, _sentences(text, tokenizer, config)) for style, text in sides]
        usable = [(style, sentences) for style, sentences in read if style and sentences]
        usable.sort(key=lambda side: side[0].casefold())  # The order of columns says nothing.
        if not usable or not all(style for style, _ in read):
            notes.skip("no label" if any(sentences for _, sentences in read) else "no text", where)
            continue
        if len({style for style, _ in usable}) < len({style for style, _ in read}):
            notes.skip(NO_REWRITE, where)
        styles, parallel = [style for style, _ in usable], len(usable) > 1
        for together in _aligned([sentences for _, sentences in usable]):
            if parallel and len({text.tokens for text in together}) == 1:
                notes.skip("the same sentence in each style", where)
                continue
            pair, both = next(pairs) if parallel else 0, zip(styles, together, strict=True)
            distinct = {(style, tokens): raw for style, (tokens, raw) in both}
            for (style, tokens), raw in distinct.items():
                yield Row(split or "train", style, tokens, pair, raw, group)


def _sentences(text: str, tokenizer: Tokenizer, config: DataConfig) -> list[_Text]:
    if config.reads_as_rewriting:
        read = sentence_tokens(text, tokenizer)
    else:
        parts = SPLITTERS[config.sentence_ends](text) if config.split_sentences else [text]
        read = ((tokenizer.tokenize(part), part) for part in parts)
    sentences = [
        _Text(" ".join(tokens), " ".join(visible(raw).split())) for tokens, raw in read if tokens
    ]
    return sentences if config.split_sentences or not sentences else [_joined(sentences)]


def _aligned(sides: list[list[_Text]]) -> Iterator[tuple[_Text, ...]]:
    """Sentence by sentence if the sides have equally many, and otherwise whole."""
    if len({*map(len, sides)}) > 1:
        sides = [[_joined(sentences)] for sentences in sides]
    return zip(*sides, strict=True)


def _joined(sentences: list[_Text]) -> _Text:
    return _Text(*map(" ".join, zip(*sentences, strict=True)))


def _with_styles_settled(entries: Iterator[Entry]) -> Iterator[Entry]:
    """The entries with their final styles. Those whose style depends on the others come last.

    The label `-` is a style beside `+`, and otherwise no label. The source of a pair has the
    other style if there are two targets.
    """
    waiting, seen, signed = [], dict[object, str](), set[int]()
    for entry in entries:
        styles = [style for style, _ in entry.sides]
        seen |= {style_key(style): style for style in styles if style}
        labels = [
            pair for style in styles for pair in enumerate((style or "").split(BETWEEN_LABELS))
        ]
        signed |= {attribute for attribute, label in labels if label.startswith("+")}
        if None in styles or any(label == "-" for _, label in labels):
            waiting.append(entry)
        else:
            yield entry
    if not signed:
        seen.pop("-", None)

    def dashes_settled(style: str) -> str:
        labels = enumerate(style.split(BETWEEN_LABELS))
        return labelled(
            [label if label != "-" or place in signed else "" for place, label in labels]
        )

    for where, split, sides, group in waiting:
        others = [name for key, name in seen.items() if key != style_key(sides[-1][0] or "")]
        source = others[0] if len(seen) == 2 else ORIGINAL
        settled: Sides = [
            (source if style is None else dashes_settled(style), text) for style, text in sides
        ]
        yield Entry(where, split, settled, group)


def _refusing_several_labels(entries: Iterator[Entry], config: DataConfig) -> Iterator[Entry]:
    """The same entries, unless a label turns out to be several.

    `joy,surprise` is two labels if either is found alone, and `joy surprise` if both are.
    """
    places: dict[tuple[int, str], str] = {}
    for entry in entries:
        for attribute_and_label in enumerate((entry.sides[0][0] or "").split(BETWEEN_LABELS)):
            places.setdefault(attribute_and_label, entry.where)
        yield entry
    alone = {(attribute, _bare(label)) for attribute, label in places if label}
    for (attribute, label), where in places.items():
        parts = [(attribute, _bare(part)) for part in re.split("[,;|]", label)]
        known = all if label[:1].isdigit() else any
        listed = len(parts) > 1 and known(part in alone for part in parts)
        words = {(attribute, _bare(word)) for word in _BETWEEN_WORDS.split(label)}
        spaced = config.rules > 2 and len(words) > 1 and words <= alone
        if (listed or spaced) and not (config.graded or _DECIMAL.fullmatch(label)):
            raise DisentextError(
                f"{where}: {label!r:.60} is several labels; give each sentence one style, or "
                "leave such rows out. If it is a decimal number, give --graded"
            )


def _bare(label: str) -> str:
    return label.strip(" []'\"").casefold()
