"""How far apart the styles lie in a latent space (IDEL, Appendix B), with cosine distance."""

import itertools
import math

import numpy as np

NAMES = ("mad", "ed", "wd", "mmd")
SAMPLE = 500
MAX_PAIRS = 100


def divergences(codes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """MAD, ED, WD and MMD (Eqs. 10 to 13) between the styles' codes, one code a row.

    Each is the mean over P pairs of styles (all, or a random 100), on at most 500/√P codes of
    each style, so the cost does not grow with the corpus. The draws have seed 0. The values are
    NaN for fewer than two styles, and for codes that are not finite.
    """
    styles = np.unique(labels)
    if len(styles) < 2 or not np.isfinite(codes).all():
        return dict.fromkeys(NAMES, math.nan)
    rng = np.random.default_rng(0)
    pairs = list(itertools.combinations(styles, 2))
    if len(pairs) > MAX_PAIRS:
        pairs = [pairs[i] for i in rng.choice(len(pairs), MAX_PAIRS, replace=False)]
    size = round(SAMPLE / math.sqrt(len(pairs)))
    groups = {
        style: codes[rng.permutation(np.flatnonzero(labels == style))[:size]].astype(np.float64)
        for style in np.unique(pairs)
    }
    means = np.mean([_between(groups[a], groups[b]) for a, b in pairs], axis=0)
    return dict(zip(NAMES, means.clip(min=0).tolist(), strict=True))


def _between(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float, float]:
    from sklearn.metrics.pairwise import cosine_distances

    aa, ab, bb = cosine_distances(a, a), cosine_distances(a, b), cosine_distances(b, b)
    mad = cosine_distances(a.mean(0, keepdims=True), b.mean(0, keepdims=True)).item()
    energy = 2 * ab.mean() - aa.mean() - bb.mean()
    # Between unit vectors, exp(-cosine distance) is the RBF kernel of bandwidth 1.
    mmd = np.exp(-aa).mean() + np.exp(-bb).mean() - 2 * np.exp(-ab).mean()
    return mad, energy, _transport(ab), mmd


def _transport(cost: np.ndarray) -> float:
    """The exact cost of the best plan between two uniform distributions (Eq. 12)."""
    from scipy.optimize import linear_sum_assignment

    if cost.shape[0] == cost.shape[1]:  # Some best plan is then a permutation.
        return cost[linear_sum_assignment(cost)].mean()
    from ot import emd2

    return float(emd2([], [], cost, numItermax=10**7))
