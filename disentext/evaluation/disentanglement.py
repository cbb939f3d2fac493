"""The field's scores of disentanglement, and the mutual information between two codes.

MIG is by Chen et al. (2018), DCI by Eastwood and Williams (2018), and SAP by Kumar et al. (2018).
Each first finds how much every dimension tells of every factor, with the settings of Locatello et
al. (2019): 20 bins for MIG, and a linear classifier for SAP. DCI's importances are a random
forest's, as in its own paper.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy.stats import entropy
from torch import nn

from disentext.evaluation.statistics import Measure, mean_of, number, standardised

KEYS = "mig", "sap", "dci", "dci_completeness", "dci_informativeness"
BINS = 20
STEPS, BATCH, WIDTH = 600, 256, 64  # Of the critic that estimates the mutual information.


def disentanglement(
    codes: np.ndarray, factors: np.ndarray, seen: int, parts: Sequence[slice], labelled: int
) -> dict[str, dict[str, float | None]]:
    """Each of `KEYS`, "by_dimension" as published, and "by_code".

    A style code spreads one factor over all its dimensions, which the published scores punish. So
    by code, each of `parts` stands as one dimension: its best, or for DCI their sum.

    Args:
        factors: A column of classes for each factor. A negative class is unknown.
        seen: How many of the first rows the classifiers learn from. The rest score them.
        labelled: How many of the first factors MIG and SAP are about. DCI needs at least two.
    """
    read = [_read(codes, factor, seen) for factor in factors.T]
    information, accuracy, importance, informativeness = map(np.transpose, zip(*read, strict=True))

    def scores(units: Sequence[slice]) -> dict[str, float | None]:
        mig, sap = (
            _gap(np.array([table[unit, :labelled].max(0) for unit in units]))
            for table in (information, accuracy)
        )
        summed = np.array([importance[unit].sum(0) for unit in units])
        values = mig, sap, concentration(summed), concentration(summed.T), informativeness.mean()
        return dict(zip(KEYS, map(number, values), strict=True))

    dimensions = [slice(place, place + 1) for place in range(codes.shape[1])]
    return {"by_dimension": scores(dimensions), "by_code": scores(parts)}


def _read(codes: np.ndarray, factor: np.ndarray, seen: int) -> tuple[np.ndarray, ...]:
    """What the codes tell of one factor.

    For each dimension: its share of the factor's entropy, a linear classifier's accuracy, and its
    importance in a random forest. Last comes that forest's accuracy.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import mutual_info_score
    from sklearn.svm import LinearSVC

    known, first = factor >= 0, np.arange(len(codes)) < seen
    old, new = known & first, known & ~first
    if len(np.unique(factor[old])) < 2 or not new.any():
        return *np.full((3, codes.shape[1]), np.nan), np.array(np.nan)
    information, accuracy = [], []
    for column in standardised(codes).T:
        bins = np.digitize(column[known], np.histogram_bin_edges(column[known], BINS)[:-1])
        information.append(mutual_info_score(factor[known], bins))
        line = LinearSVC(C=0.01, class_weight="balanced").fit(column[old, None], factor[old])
        accuracy.append(line.score(column[new, None], factor[new]))
    forest = RandomForestClassifier(10, min_samples_leaf=5, max_features=None, random_state=0)
    forest.fit(codes[old], factor[old])
    shares = np.divide(information, entropy(np.bincount(factor[known])))
    return (
        shares,
        np.array(accuracy),
        forest.feature_importances_,
        forest.score(codes[new], factor[new]),
    )


def _gap(table: np.ndarray) -> float:
    """The lead of each column's best row over its second, as a mean over the columns."""
    second, best = np.sort(table, axis=0)[-2:]
    return float(np.mean(best - second))


def concentration(importance: np.ndarray) -> float:
    """1 less the normalised entropy of each row, weighed by the row's share of all importance."""
    spread = entropy(importance + 1e-11, base=importance.shape[1], axis=1)
    return float(np.average(1 - spread, weights=importance.sum(1) + 1e-11))


@torch.inference_mode(False)
@torch.enable_grad()
def mutual_information(first: np.ndarray, second: np.ndarray, seen: int) -> Mapping[str, Measure]:
    """InfoNCE (van den Oord et al. 2018): a lower bound on the bits that two codes share.

    A critic learns from the first `seen` rows to match each code with its partner, and is scored
    on the others. So it cannot exceed the logarithm of their number, and may fall just under 0.
    """
    codes = [torch.tensor(standardised(code)).float() for code in (first, second)]

    def bits(rows: torch.Tensor) -> torch.Tensor:
        a, b = (network(code[rows]) for network, code in zip(critic, codes, strict=True))
        return ((a @ b.T).log_softmax(1).diagonal() + np.log(len(rows))) / np.log(2)

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        critic = nn.ModuleList(
            nn.Sequential(nn.Linear(code.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, 16))
            for code in codes
        )
        optimizer = torch.optim.AdamW(critic.parameters(), 5e-3, weight_decay=0.1)
        checked, taught = torch.randperm(seen).tensor_split([seen // 5 + 1])
        best, values = 0.0, torch.zeros(len(first) - seen)  # A critic that says nothing gets 0.
        for step in range(1, STEPS + 1):
            optimizer.zero_grad()
            (-bits(taught[torch.randperm(len(taught))[:BATCH]]).mean()).backward()
            optimizer.step()
            # A critic soon learns its rows by heart, so some others say which step to score.
            if step % 20 == 0 and (estimate := float(bits(checked).mean().detach())) > best:
                best, values = estimate, bits(torch.arange(seen, len(first))).detach()
    return {"mutual_information": mean_of(values.double().numpy())}
