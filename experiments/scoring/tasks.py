"""The `Task` of a corpus's test set or of a user's pairs, and a system's rewrites in its order."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex
from pandas.api.types import is_list_like

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.edits import natural, plain
from disentext.datamodules.text.lines import ended_lines, read_lines
from disentext.datamodules.text.sentences import all_tokens, language_of, read_sentences
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS, UNSPACED, Tokenizer
from disentext.errors import DisentextError
from disentext.evaluation.task import ALL, NEXT, Task, Text, plan
from disentext.experiments.scoring.pairs import Pairs
from disentext.files import digest
from disentext.styles import Styles, style_key

# A file or a list of sentences for each source style, or one of them for the whole test set.
Outputs = str | os.PathLike | Sequence[str] | Sequence[os.PathLike | Sequence[str]]


def corpus_text(corpus: Corpus, text: str, source: Text | None = None) -> Text:
    """A text that may be tokenised. If so, it is spelt with its source's names and numbers."""
    tokens = corpus.tokenize(text)

    def spell() -> str:
        if text != tokens:
            return text
        if source:
            return natural(tokens.split(), corpus.tokenizer, source.written)
        return plain(tokens.split(), corpus.tokenizer)

    return Text(tokens, tokens, spell)


@functools.lru_cache(2)
def corpus_task(corpus: Corpus, directions: tuple[str, ...] = ALL) -> Task:
    """The task of rewriting a corpus's test set, in `directions` as `plan` takes them."""
    test, styles, read = corpus.test, corpus.styles, functools.partial(corpus_text, corpus)
    rows, targets = plan(styles, test.labels, test.targets, directions)
    given = [raw or tokens for raw, tokens in zip(test.raw(), test.texts(), strict=True)]
    sentences = list(map(read, given))
    rewrites: dict[tuple[int, int], list[Text]] = {}  # By a row, and the style of its rewrite.
    for row, other in test.rewrites():
        rewrites.setdefault((row, test.labels[other]), []).append(sentences[other])
    if not rewrites and test.references:
        usual = zip(test.references, styles.changed(test.labels, test.targets), strict=True)
        for row, (texts, style) in enumerate(usual):
            rewrites[row, style] = [read(text, sentences[row]) for text in texts]

    labels, fingerprint = test.labels[rows], corpus.fingerprint
    if not (np.array_equal(targets, test.targets) and len(set(rows)) == len(test)):
        fingerprint += f"+{digest(rows.tolist(), targets.tolist())[:8]}"
    wanted = zip(rows, styles.changed(labels, targets), strict=True)
    return Task(
        styles,
        sources=tuple(sentences[row] for row in rows),
        targets=targets,
        references=[rewrites.get(key, []) for key in wanted],
        read=read,
        fingerprint=fingerprint,
        language=corpus.tokenizer.language,
        labels=labels,
        rows=rows,
        asked=directions,
    )


def pairs_task(
    pairs: Pairs, corpus: Corpus | None, other_styles: Iterable[str] = (), as_written: bool = True
) -> Task:
    """The task of rewriting the sources of some pairs.

    Without a corpus, the styles are those that the table names, and `other_styles`. Pairs
    that are not `as_written` are read as the corpus's own sentences are.
    """
    tokenizer = corpus.tokenizer if corpus else Tokenizer(language=language_of(pairs.sources[:200]))

    def read(text: str, source: Text | None = None) -> Text:
        if not corpus:  # BLEU is then just sacrebleu's, but for scripts that have no spaces.
            words = regex.sub(f"[{UNSPACED}]", r" \g<0> ", text)
            return Text(" ".join(all_tokens(text, tokenizer)), words, lambda: text)
        if not as_written:
            return corpus_text(corpus, text, source)
        spans = (span for sentence in read_sentences(text, tokenizer) for span in sentence.spans)
        words = " ".join(text[a:b] if token in NUMBER_TOKENS else token for token, a, b in spans)
        return Text(corpus.tokenize(text), words, lambda: text)

    origins = pairs.source_styles if all(pairs.source_styles) else []
    names = {style_key(name): name for name in sorted({*pairs.targets, *origins, *other_styles})}
    styles = corpus.styles if corpus else Styles(names.values())
    targets = pairs.labels(styles, pairs.targets)
    labels = pairs.labels(styles, origins) if origins else None
    sources = tuple(map(read, pairs.sources))
    each = zip(pairs.references, sources, strict=True)
    references = [[read(text, source) for text in texts] for texts, source in each]
    if corpus:
        tokens = [[text.tokens for text in texts] for texts in (sources, *references)]
        fingerprint = (
            f"{corpus.fingerprint}+{digest(2, tokens[0], targets.tolist(), tokens[1:])[:8]}"
        )
    else:
        fingerprint = digest(pairs.sources, pairs.targets, pairs.references)
    return Task(
        styles,
        sources=sources,
        targets=targets,
        references=references,
        read=read,
        fingerprint=fingerprint,
        language=tokenizer.language,
        labels=labels,
        as_written=as_written,
    )


def read_outputs(
    corpus: Corpus, outputs: Outputs, directions: Sequence[str] = ()
) -> tuple[Task, list[str]]:
    """A system's task, and its output for each source, in order. Nothing is dropped or padded.

    If no `directions` are named, one line for each test sentence is in its next style, and any
    other number of lines is in all directions.
    """
    several = not isinstance(outputs, os.PathLike) and any(
        isinstance(item, os.PathLike) or is_list_like(item) for item in outputs
    )
    parts: Any = outputs if several else [outputs]
    styles = corpus.styles
    if len(parts) not in (1, len(styles)):
        raise DisentextError(
            f"got {len(parts)} sets of outputs for {len(styles)} styles; give one for each source "
            f"style, in the order {', '.join(styles)}, or a single one for the whole test set"
        )
    files = [part if isinstance(part, str | os.PathLike) else None for part in parts]
    parts = [list(_lines(Path(f)) if f else part) for f, part in zip(files, parts, strict=True)]
    task = corpus_task(corpus, tuple(directions) or ALL)
    if not directions and len(task.sources) != sum(map(len, parts)) == len(corpus.test):
        task = corpus_task(corpus, NEXT)

    texts = np.empty(len(task.sources), dtype=object)
    for k, (file, lines) in enumerate(zip(files, parts, strict=True)):
        rows = np.flatnonzero((task.labels == k) | (len(parts) == 1))
        if len(lines) != len(rows):
            which = f"{styles[k]} " if len(parts) > 1 else ""
            listed = f", as `sources --directions {' '.join(task.asked)}` lists them"
            raise DisentextError(
                f"{file or 'the list of outputs'} has {len(lines)} lines, but the test set has "
                f"{len(rows)} {which}sentences{listed if len(texts) != len(corpus.test) else ''}; "
                "give one line for each, even if empty"
            )
        for number, line in enumerate(lines, 1):
            if not isinstance(line, str):
                raise DisentextError(
                    f'output {number} is {line!r:.40}, which is not text; give "" for a missing one'
                )
        texts[rows] = lines
    return task, texts.tolist()


def read_systems(
    corpus: Corpus, systems: Iterable[Outputs], directions: Sequence[str] = ()
) -> tuple[Task, list[list[str]]]:
    """As `read_outputs`, for several systems. All must have the first one's directions."""
    texts = []
    for outputs in systems:
        task, lines = read_outputs(corpus, outputs, directions)
        texts.append(lines)
        directions = task.asked
    return task, texts


def _lines(path: Path) -> Iterator[str]:
    if str(path) == "-":
        return ended_lines(sys.stdin.buffer, "standard input", "utf-8")
    return read_lines(path)
