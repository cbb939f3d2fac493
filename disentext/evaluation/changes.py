"""Of several attributes: whether a rewrite changed those asked for, and kept the others."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from disentext.evaluation.benchmark import Benchmark
from disentext.evaluation.bleu import bleu, bleu_counts
from disentext.evaluation.bootstrap import Measure, mean_of, summarise
from disentext.evaluation.selection import StylePredictor
from disentext.styles import OPEN


class Changes:
    """An attribute is kept if the judge reads it alike in the source and the rewrite.

    One that the source has no label for is free to change. An empty rewrite keeps nothing.
    """

    def __init__(
        self, data: Benchmark, outputs: Sequence[str], judge: StylePredictor, ways: Sequence[str]
    ) -> None:
        self.data, self.outputs, self.ways = data, outputs, ways
        values, written = data.styles.values, np.array(list(map(bool, outputs)))
        before, after = judge.predict(data.sources), judge.predict(outputs)
        self.changed = data.styles.meets(after, data.targets) & written
        self.same = (values[before] == values[after]) & written[:, None]
        self.asked = values[data.targets] != OPEN
        self.should_stay = ~self.asked & (values[data.labels] != OPEN if len(data.labels) else True)

    def measures(self) -> dict[str, Measure]:
        data, kept = self.data, (self.same | ~self.should_stay).all(1)
        found = {"kept": mean_of(100.0 * kept, 1.0 * self.should_stay.any(1))}
        if any(data.references):
            each = zip(data.sources, self.outputs, data.references, strict=True)
            right = 100.0 * (self.changed & kept & [_edits_no_more(*own) for own in each])
            counted = np.array(list(map(bool, data.references)))
            found["right"] = mean_of(right, 1.0 * counted)
            if len(data.labels):
                wanted = data.styles.changed(data.labels, data.targets)
                if (unseen := counted & ~np.isin(wanted, data.train_labels)).any():
                    found["right_unseen"] = mean_of(right, 1.0 * unseen)
        return found

    def by_attribute(self, directions: dict[str, Any]) -> dict[str, Any]:
        """The scores of the rewrites that were to change each. `directions` gain what they keep."""
        names = list(self.data.styles.attributes)
        each = zip(names, self.same.T, self.should_stay.T, strict=True)
        kept = {f"kept:{name}": mean_of(100.0 * same, 1.0 * stay) for name, same, stay in each}
        for way, own in summarise(kept, self.ways)["directions"].items():
            directions[way] |= {key: own[key] for key in kept}
        counts = bleu_counts(self.outputs, [[source] for source in self.data.sources])
        measures = {"acc": mean_of(100.0 * self.changed), "self_bleu": Measure(counts, bleu)} | kept
        asked = [" and ".join(np.array(names)[own]) for own in self.asked]
        found = summarise(measures, asked)["directions"]
        return {name: found[name] for name in (*names, *found) if name in found}


def _edits_no_more(source: str, output: str, references: Sequence[str]) -> bool:
    """Whether it has, in order, every word that some reference keeps, and is no longer."""
    old, new = source.split(), output.split()
    for reference in map(str.split, references):
        blocks = SequenceMatcher(None, old, reference, autojunk=False).get_matching_blocks()
        rest = iter(new)
        staying = (word for start, _, size in blocks for word in old[start : start + size])
        if all(word in rest for word in staying) and len(new) <= max(len(old), len(reference)):
            return True
    return False
