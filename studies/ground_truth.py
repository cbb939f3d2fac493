"""`make ground-truth`: which measures of disentanglement find a leak that is known to be there.

The codes are planted, not learnt. On `toy`, a sentence's content is the same in either style, so a
code made from the content alone holds no style. One more dimension then shows the true style for
a share of the sentences, and a coin's for the rest. That leaks 1 - H((1 - share) / 2) bits.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from scipy.stats import entropy
from sklearn.feature_extraction.text import CountVectorizer

from disentext.datamodules.corpora import toy
from disentext.evaluation.disentanglement import disentanglement, mutual_information
from disentext.evaluation.divergences import NAMES, divergences
from disentext.evaluation.probes import KINDS, style_probe
from disentext.evaluation.statistics import ratio
from disentext.experiments.reports.table import Cell, Table
from disentext.objectives import Club, hsic, rescale, standardise

SHARES = (0.0, 0.1, 0.25, 0.5, 1.0)
FORMS = ("plain", "faint", "entangled")
PLANTED = [(0.0, "plain"), *((share, form) for form in FORMS for share in SHARES[1:])]
DIM, SEEN, UNSEEN, SHUFFLES = 16, 4000, 600, 99
FAINT = 0.1  # The scale of that leak, where each dimension of content has 1.

Statistic = Callable[[np.ndarray], dict[str, float]]  # Of the held-out codes, given their styles.


def plant(share: float, form: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Content codes, and their styles. An entangled leak has the sign of another dimension."""
    contents = rng.choice(sorted(toy.contents()), SEEN + UNSEEN, replace=False)
    words = CountVectorizer(token_pattern=r"\S+").fit_transform(contents)
    codes = standardise(torch.tensor(words @ rng.normal(size=(words.shape[1], DIM)))).numpy()
    styles = np.arange(len(codes)) % 2
    shown = np.where(rng.random(len(codes)) < share, styles, rng.integers(2, size=len(codes)))
    scale = {"plain": 1, "faint": FAINT, "entangled": np.sign(codes[:, 0])}[form]
    return np.column_stack([codes, (2 * shown - 1) * scale]), styles


def bits(share: float) -> float:
    """The mutual information of a leak that shows the style for this share of the sentences."""
    return float(1 - entropy([(1 - share) / 2, (1 + share) / 2], base=2))


def fit_measures(codes: np.ndarray, styles: np.ndarray) -> Statistic:
    """The probes and the bounds' estimator learn from the first codes. All measure the rest."""
    seen, unseen = codes[:SEEN], codes[SEEN:]
    # Scored against one style throughout, a probe's hits are its guesses.
    ones = np.ones(UNSEEN, np.int64)
    guesses = {
        kind: ratio(style_probe(kind, seen, styles[:SEEN], unseen, ones).rows) > 0 for kind in KINDS
    }
    content = standardise(torch.tensor(codes).float())

    def style_code(labels: np.ndarray) -> torch.Tensor:
        return rescale(torch.tensor(labels).float()[:, None])

    estimator = Club(content.shape[1], 1, 64, limit=0)  # As IDEL's preset has it.
    optimizer, known = torch.optim.Adam(estimator.parameters(), 2e-3), style_code(styles[:SEEN])
    for rows in torch.randint(SEEN, (1000, 96)):
        optimizer.zero_grad()
        estimator.nll(known[rows], content[rows]).backward()
        optimizer.step()

    @torch.no_grad()
    def measure(labels: np.ndarray) -> dict[str, float]:
        pair, apart = (style_code(labels), content[SEEN:]), divergences(unseen, labels)
        return {
            **{name.upper(): apart[name] for name in NAMES},
            "Linear probe": 100 * float(np.mean(guesses["linear"] == labels)),
            "MLP probe": 100 * float(np.mean(guesses["mlp"] == labels)),
            "CLUB": float(estimator.full(*pair)),
            "L1Out": float(estimator.leave_one_out(*pair)),
            "HSIC": float(hsic(*pair)),
        }

    return measure


def examine(share: float, form: str, shuffles: int = SHUFFLES) -> dict[str, tuple[float, bool]]:
    """Each measure's value, and whether it is above all its values under shuffled styles."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    codes, styles = plant(share, form, rng)
    measure = fit_measures(codes, styles)
    chance = [measure(rng.permutation(styles[SEEN:])) for _ in range(shuffles)]
    values = measure(styles[SEEN:])
    return {name: (v, v > max(row[name] for row in chance)) for name, v in values.items()}


def standard_scores(share: float, form: str) -> list[Cell]:
    """The mutual information, MIG, SAP and DCI, where the style code is the style itself.

    DCI's second factor is the sign of a dimension of content.
    """
    content, styles = plant(share, form, np.random.default_rng(0))
    shared = mutual_information(styles[:, None], content, SEEN)["mutual_information"]
    factors, parts = np.c_[styles, content[:, 1] > 0], [slice(1), slice(1, None)]
    scores = disentanglement(np.c_[styles, content], factors, SEEN, parts, 1)["by_dimension"]
    keys = "mig", "sap", "dci", "dci_completeness"
    return [shared.value, *map(scores.get, keys)]


def standard_table() -> Table:
    """The scores that `disentext evaluate` gives a pair of codes, for each planted leak."""
    rows: list[list[Cell]] = [
        [form if share else "none", f"{share:.0%}", bits(share), *standard_scores(share, form)]
        for share, form in PLANTED
    ]
    columns = "Leak", "Share", "Bits", "I(s; c)", "MIG", "SAP", "DCI", "Completeness"
    note = (
        "The same content codes, beside a style code that is the style itself. A perfect estimate "
        "of I(s; c) equals Bits, and a perfect MIG is 1 less that."
    )
    return Table("The standard scores", columns, rows, [note], dict.fromkeys(columns, 3))


def table() -> Table:
    """What each measure reads of each planted leak."""
    by_leak = {leak: examine(*leak) for leak in PLANTED}
    rows: list[list[Cell]] = [
        [
            form if share else "none",
            f"{share:.0%}",
            bits(share),
            *(
                f"{value:.{1 if 'probe' in name else 3}f}{' ✓' if is_found else ''}"
                for name, (value, is_found) in measured.items()
            ),
        ]
        for (share, form), measured in by_leak.items()
    ]
    note = (
        f"✓: found, that is, above the values under all of {SHUFFLES} shuffles of the styles. "
        f"Planted codes of the synthetic toy corpus, {SEEN:,} to learn from and "
        f"{UNSEEN} to measure; seed 0."
    )
    columns = ["Leak", "Share", "Bits", *by_leak[PLANTED[0]]]
    return Table("Leaks that are known to be there", columns, rows, [note], {"Bits": 3})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make ground-truth", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/toy/planted"))
    folder = parser.parse_args().out
    for name, made in ("leaks", table()), ("standard-scores", standard_table()):
        made.save(folder / f"study-{name}")
        print(made.text())
