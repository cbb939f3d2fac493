"""t-SNE plots of the two codes (IDEL's Figures 3 and 4, DRLST's Figure 2)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation.selection import balanced_sample
from disentext.experiments.runs.loading import TrainedModel
from disentext.files import atomic_write

CODES = "style", "content"
MAX_LEGEND = 10


def plot_tsne(
    model: TrainedModel, path: Path, *, split: Literal["dev", "test"] = "test", count: int = 1000
) -> None:
    plot({"": project(model, split, count)}, path)


def project(
    model: TrainedModel, split: Literal["dev", "test"] = "test", count: int = 1000
) -> dict[str, Any]:
    """The two codes of `count` sentences as points in the plane, with their labels."""
    sentences = getattr(model.corpus(), split)
    rows, texts = balanced_sample(sentences.labels, count), sentences.texts()
    # Shuffled, or the last style would be drawn over the others and hide how they mix.
    rows = np.random.default_rng(0).permutation(rows)
    codes = zip(CODES, model.codes([texts[row] for row in rows]), strict=True)
    points = {name: embed(code).astype(float).round(1).tolist() for name, code in codes}
    return {"styles": model.styles, "labels": sentences.labels[rows].tolist(), **points}


def plot(projections: Mapping[str, Mapping[str, Any]], path: Path, title: str = "") -> None:
    """A row for each model, coloured by style. The suffix of `path` is png, pdf or svg."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    styles = next(iter(projections.values()))["styles"]
    if len(styles) == 2:  # IDEL's colours: red for negative, blue for positive.
        colours = colormaps["tab10"]([3, 0])
    else:
        palette = colormaps["tab10" if len(styles) <= MAX_LEGEND else "turbo"]
        colours = palette.resampled(max(len(styles), MAX_LEGEND))(np.arange(len(styles)))

    figure = Figure(figsize=(8, 0.5 + 3.8 * len(projections)), layout="constrained")
    grid = figure.subplots(len(projections), 2, squeeze=False)
    for row, (label, own) in zip(grid, projections.items(), strict=True):
        row[0].set_ylabel(label, parse_math=False)
        for axes, name in zip(row, CODES, strict=True):
            points = np.transpose(own[name])
            axes.scatter(*points, c=colours[own["labels"]], s=9, alpha=0.7, linewidths=0)
            axes.set(title=f"{name.title()} code", xticks=[], yticks=[])
    if title:
        figure.suptitle(title, fontsize=9, parse_math=False)
    if len(styles) <= MAX_LEGEND:
        marks = [axes.scatter([], [], color=colour) for colour in colours]
        legend = figure.legend(marks, styles, loc="outside lower center", ncols=5, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:] or "png", dpi=130)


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
