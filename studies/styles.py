"""`make reproduce-styles`: styles that are no classes, which are degrees, authors and examples.

The corpora are read from the data directory. Each part keeps its runs, and saves a table.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sacrebleu import corpus_bleu, corpus_chrf
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import disentext
from disentext.datamodules.download import data_dir
from disentext.errors import DisentextError, log_to_stderr
from disentext.evaluation.probes import content_words, word_probe
from disentext.evaluation.unseen import character_ngrams
from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.features import feature_judge
from disentext.experiments.training import machine
from disentext.files import digest, write_csv, write_text

METHODS = {"IDEL": "idel", "IDEL⁻": "idel-minus", "DRLST": "drlst"}
TRANSFORMER = {"model.backbone": "transformer", "train.max_steps": 2500}
TRANSFORMER |= {"train.validations": 1, "train.dev_size": 1000}
DEGREES = (-0.6, 0.0, 0.4, 0.6, 0.8)
# Every fourth author, by the alphabet.
HELD_OUT = "Braddon,Conrad,Eliot,Gaskell,James,Lytton,Stevenson,Wcollins"
ON_ROBERTA = {
    "data": {"label_column": "author", "group_column": "book", "held_out": HELD_OUT},
    "model": {"backbone": "pretrained", "pretrained": "distilbert/distilgpt2", "style_dim": 256},
    "model.pretrained_encoder": "FacebookAI/roberta-base",
    "model.pretrained_layers": 3,
    "model.swap_salience": None,
    "loss": {"kl_style": 0.01, "content_decoder": 0},
    "train": {"max_steps": 250, "validations": 1, "dev_size": 25, "style_sample": 500},
}
VERSIONS, EXAMPLES, VERSES = ("BBE", "KJV", "YLT"), 16, 40
TO_EACH_REGISTER = 5


def origin(run: Path) -> str:
    """Where a run's figures come from."""
    return "{data}; {profile} profile; seed {seed}; {hardware}.".format_map(Run(run).provenance)


def degrees(runs: Path, split: str) -> Iterator[tuple[str, Table]]:
    """Rewrite sentences to five degrees of sentiment, and by examples of those."""
    vader, data = SentimentIntensityAnalyzer(), data_dir() / "yelp_valence"
    table = pd.read_csv(data / f"{split}.tsv", sep="\t")
    sources, asked = table.text[:500].tolist(), np.repeat(DEGREES, 500)
    rows: list[list[Cell]] = []
    for title, method in METHODS.items():
        out = runs / f"valence-{method}"
        model = disentext.train(data, method=method, out=out, settings=TRANSFORMER)
        outputs = [new for to in DEGREES for new in model.transfer(sources, to, tokenized=True)]
        written = np.array([vader.polarity_scores(text)["compound"] for text in outputs])
        rhos = (spearmanr(asked[among], written[among])[0] for among in (asked > -1, asked > 0))
        kept = corpus_bleu(outputs, [sources * len(DEGREES)], force=True).score
        rows.append([title, *rhos, np.abs(written - asked).mean(), kept])
    columns = "", "ρ", "ρ, positive", "Error", "S-BLEU"
    note = (
        f"500 {split} sentences are each asked for the degrees {', '.join(map(str, DEGREES))}, at "
        "the default strength. ρ is the rank correlation with VADER's score of the rewrite, and "
        "the second is among the last three degrees. VADER also made the labels. "
        + origin(runs / "valence-idel")
    )
    yield "degrees", Table("A graded style", columns, rows, [note], dict.fromkeys(columns[1:4], 2))

    model, rows = disentext.load(runs / "valence-idel"), []
    examples = [table.text[500 + abs(table.valence[500:] - to).argmin()] for to in DEGREES]
    for source in sources[:2]:
        for degree, example in zip(DEGREES, examples, strict=True):
            rows.append(
                [source, example, degree, model.transfer(source, like=example, tokenized=True)]
            )
    note = f"The first two {split} sentences, and the first example nearest to each degree."
    columns = "Content source", "Style source", "Its degree", "IDEL"  # type: ignore[assignment]
    yield (
        "table4",
        Table("IDEL's Table 4, with examples of different degrees", columns, rows, [note]),
    )


def authors(runs: Path, split: str) -> Iterator[tuple[str, Table]]:
    """Find eight authors that training never saw, from five sentences of their other books."""
    novels, file = pd.read_csv(data_dir() / "authors/novels.tsv", sep="\t"), runs / "novels.csv"
    # Otherwise a training author's three books would go to three splits.
    novels["book"] = novels.book.where(novels.author.isin(HELD_OUT.split(",")))
    write_text(file, novels.to_csv(index=False))
    rows: list[list[Cell]] = []
    for title, method in list(METHODS.items())[:2]:
        run = Run(runs / f"novels-{method}")
        disentext.train(file, method=method, out=run.path, settings=ON_ROBERTA)
        judge = feature_judge(run.load(), corpus := run.corpus())
        found, (seen, unseen) = judge.unseen_styles(pretrained=True), judge.codes
        ignored = corpus.style_words() | corpus.stop_words()
        words = content_words(judge.seen.tokenised, judge.unseen.tokenised, ignored)
        content = word_probe(
            "linear", seen.style, words[0], unseen.style, words[1], judge.labels[1]
        )
        rows.append([f"{title}'s style code", found["style code"], content.value])
    names = {
        "character n-grams": "Character n-grams",
        "sentence encoder": "MiniLM",
        "chance": "Chance",
    }
    rows += [
        [title, found[name], 50 if name == "chance" else None] for name, title in names.items()
    ]
    note = (
        "Five-shot is how often a sentence is nearest to five of its author's, from other books. "
        f"Content is the AUC of a probe that reads content words from the code. {origin(run.path)}"
    )
    yield "authors", Table("Authors that were held out", ("", "Five-shot", "Content"), rows, [note])


def registers(runs: Path, split: str) -> Iterator[tuple[str, Table]]:
    """Rewrite into each of eleven registers with `prompt`, and save a sheet for a blind reading."""
    settings = {"data.label_column": "register", "data.text_column": "text"}
    run = Run(runs / "registers-prompt")
    model = disentext.train(
        data_dir() / "authors/registers.tsv", method="prompt", out=run.path, settings=settings
    )
    corpus = run.corpus()
    held = getattr(corpus, split)
    judge = make_pipeline(character_ngrams(min_df=3), LogisticRegression(C=10, max_iter=300))
    judge.fit(corpus.train.raw(), corpus.train.labels)
    order = np.random.default_rng(0).permutation(np.flatnonzero(held.lengths >= 6))
    rows, sheet = list[list[Cell]](), []
    for label, name in enumerate(corpus.styles):
        theirs = order[held.labels[order] != label][label :: len(corpus.styles)]
        lines = model.rewrite(corpus.written(held, theirs[:TO_EACH_REGISTER]), name)
        real = corpus.written(held, np.flatnonzero(held.labels == label))
        hits = (judge.predict(texts) == label for texts in ([new.rewrite for new in lines], real))
        failed = np.mean([new.status == "failed" for new in lines])
        rows.append([name, *(100 * np.mean(part) for part in (*hits, failed))])
        sheet += [(new.source, name, new.rewrite, new.status) for new in lines]
    rows.append(["all", *np.array([row[1:] for row in rows]).mean(0)])
    write_csv(
        runs / "registers-sheet.csv",
        [("source", "target", "output", "status"), *sorted(sheet, key=digest)],
    )
    columns = "To", "In the register", "Real text", "Failed"
    note = (
        f"Percentages of {TO_EACH_REGISTER} {split} sentences of other registers for each row. The "
        "judge is a logistic regression on character n-grams, which prompt never sees. Real text "
        f"is its accuracy on that. A failed line is judged as its source. {origin(run.path)}"
    )
    yield (
        "registers",
        Table("Eleven registers, by prompt", columns, rows, [note], dict.fromkeys(columns, 0)),
    )


def examples(runs: Path, split: str) -> Iterator[tuple[str, Table]]:
    """Rewrite the World English Bible like sixteen verses of another version, with no training."""
    verses = pd.read_csv(data_dir() / "authors/bible_versions.tsv", sep="\t").sample(
        frac=1, random_state=0
    )
    third = verses.chapter.map(lambda chapter: int(digest(chapter), 16) % 3)
    shown, asked = verses[third == 0][:EXAMPLES], verses[third == 1 + (split == "test")][:VERSES]
    sources, rows, sheet = asked.WEB.tolist(), list[list[Cell]](), []
    for version in VERSIONS:
        model = disentext.rewriter(like=shown[version].tolist())
        lines, human = model.rewrite(sources, model.styles[-1]), asked[version].tolist()
        scores = (
            corpus_chrf(side, [human]).score for side in ([new.rewrite for new in lines], sources)
        )
        rows.append([version, *scores, 100 * np.mean([new.status == "rewritten" for new in lines])])
        sheet += [
            (new.source, new.rewrite, theirs, new.reason)
            for new, theirs in zip(lines, human, strict=True)
        ]
    write_csv(runs / f"examples-{split}.csv", [("source", "output", "reference", "reason"), *sheet])
    note = (
        f"chrF against the human verses, for {VERSES} {split} verses from other chapters than the "
        f"{EXAMPLES} examples. A line that was not rewritten counts as its source. "
        f"{machine.describe()}."
    )
    columns = "To", "chrF", "A copy's", "Rewritten, %"
    yield "examples", Table("From unpaired examples, by rewrite", columns, rows, [note])


PARTS: dict[str, Callable[[Path, str], Iterator[tuple[str, Table]]]] = {
    part.__name__: part for part in (degrees, authors, registers, examples)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make reproduce-styles", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--runs", type=Path, default=Path("runs/styles"))
    parser.add_argument("--results", type=Path, default=Path("runs/results"))
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    args = parser.parse_args()
    log_to_stderr()
    try:
        for part in args.parts or PARTS:
            for name, made in PARTS[part](args.runs, args.split):
                made.save(args.results / f"styles/cpu/study-{name}")
                print(made.text())
    except DisentextError as error:
        sys.exit(str(error))
