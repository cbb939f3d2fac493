"""t-SNE plots of the two codes (IDEL's Figures 3 and 4, DRLST's Figure 2)."""

import textwrap
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.corpus import Split
from disentext.errors import DisentextError
from disentext.evaluation.selection import balanced_sample
from disentext.experiments.reports.figures import COLOURS, Drawing, add_legend
from disentext.inference.embedding import SentenceEmbedder

CODES = "style", "content"
ROW_HEIGHT = 1.75

Projections = Mapping[str, Mapping[str, Any]]  # What `project` gives, by each model's label.


def project(model: SentenceEmbedder, sentences: Split, count: int = 1000) -> dict[str, Any]:
    """The two codes of `count` sentences as points in the plane, with their labels."""
    rows = balanced_sample(sentences.labels, count)
    # Shuffled, or the last style would be drawn over the others and hide how they mix.
    rows = np.random.default_rng(0).permutation(rows)
    codes = zip(CODES, model.codes(sentences.texts(rows)), strict=True)
    points = {name: embed(code).astype(float).round(1).tolist() for name, code in codes}
    present, labels = np.unique(sentences.labels[rows], return_inverse=True)
    return {"styles": [sentences.styles[k] for k in present], "labels": labels.tolist(), **points}


def drawing(projections: Projections) -> Drawing:
    """A row of two plots for each model, coloured by style."""
    return Drawing(partial(_draw, projections), ROW_HEIGHT * len(projections))


def save(projections: Projections, stem: Path, title: str) -> None:
    """Write the figure of some models' projections, and its points."""
    points = (
        (label, code, projection["styles"][style], *point)
        for label, projection in projections.items()
        for code in CODES
        for style, point in zip(projection["labels"], projection[code], strict=True)
    )
    drawing(projections).save(stem, title, [("model", "code", "style", "x", "y"), *points])


def _draw(projections: Projections, figure: Any) -> None:
    from matplotlib import colormaps

    styles = next(iter(projections.values()))["styles"]
    if len(styles) == 2:  # Like IDEL's: red for negative, blue for positive.
        colours = np.array([COLOURS[3], COLOURS[0]])
    elif len(styles) <= len(COLOURS):
        colours = np.array(COLOURS[: len(styles)])
    else:
        colours = colormaps["viridis"](np.linspace(0, 1, len(styles)))
    grid = figure.subplots(len(projections), 2, squeeze=False)
    for row, (label, projection) in zip(grid, projections.items(), strict=True):
        row[0].set_ylabel(textwrap.fill(label, 22))
        for axes, name in zip(row, CODES, strict=True):
            points = np.transpose(projection[name])
            axes.scatter(*points, c=colours[projection["labels"]], s=3, alpha=0.7, linewidths=0)
            axes.set(title=f"{name.title()} code", xticks=[], yticks=[])
    if len(styles) <= len(COLOURS):
        add_legend(figure, [axes.scatter([], [], color=colour) for colour in colours], styles)


def embed(codes: np.ndarray) -> np.ndarray:
    """Two seeded t-SNE coordinates for each row."""
    from sklearn.manifold import TSNE

    if not np.isfinite(codes).all():
        raise DisentextError("the codes are not finite, so they cannot be plotted")
    if len(codes) < 4 or not np.ptp(codes, axis=0).any():  # Such as a method with no style code.
        return np.zeros((len(codes), 2))
    start = "pca" if codes.shape[1] > 1 else "random"
    perplexity = min(30, (len(codes) - 1) / 3)
    return TSNE(perplexity=perplexity, init=start, random_state=0).fit_transform(codes)
