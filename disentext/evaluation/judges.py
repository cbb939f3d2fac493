"""The two papers' style judges, trained once on a corpus's training split."""

import functools
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Sized
from pathlib import Path

import numpy as np
import torch
from torch import nn

from disentext.backbone.batch import in_chunks
from disentext.evaluation.attributes import for_each_attribute
from disentext.evaluation.selection import balanced_sample
from disentext.files import cached, digest
from disentext.styles import Styles

log = logging.getLogger(__name__)

VERSION = 1
MAX_SENTENCES = 250_000
MAX_WORDS = 20_000
MAX_LENGTH = 256
BATCH = 128
EPOCHS = 2
MIN_STEPS, MAX_STEPS = 150, 2500
UNKNOWN, EDGE = 0, 1


class AttentionLSTM(nn.Module):
    """IDEL's judge (Appendix D): one LSTM layer, then attention with six heads."""

    def __init__(self, words: int, styles: int, width: int = 48) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attention = nn.MultiheadAttention(width, 6, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, styles))
        nn.init.normal_(self.embed.weight, std=0.1)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """The logits of each style, for a batch of sentences of one length."""
        states, _ = self.lstm(self.embed(nn.functional.pad(tokens, (0, 1), value=EDGE)))
        last = states[:, -1:]
        attended, _ = self.attention(last, states, states)
        return self.head((last + attended)[:, 0])


class TextCNN(nn.Module):
    """DRLST's judge: filters of 3, 4 and 5 words, max-pooled. It has half the authors' width."""

    def __init__(self, words: int, styles: int, width: int = 64) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width)
        self.filters = nn.ModuleList(nn.Conv1d(width, width, size) for size in (3, 4, 5))
        self.head = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(3 * width, styles))
        nn.init.normal_(self.embed.weight, std=0.1)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """The logits of each style, for a batch of sentences of one length."""
        words = self.embed(nn.functional.pad(tokens, (2, 3), value=EDGE)).transpose(1, 2)
        return self.head(torch.cat([conv(words).max(2).values for conv in self.filters], dim=1))


NETWORKS = {"lstm": AttentionLSTM, "cnn": TextCNN}


class StyleJudge:
    """Gives the probability of each style for tokenised sentences."""

    def __init__(self, kind: str, words: list[str], styles: int) -> None:
        self.styles = styles
        self.ids = {word: i for i, word in enumerate(words, start=EDGE + 1)}
        self.network = NETWORKS[kind](len(words) + EDGE + 1, styles).eval()

    @classmethod
    def fit_cached(
        cls,
        kind: str,
        texts: Callable[[], Sequence[str]],
        labels: np.ndarray,
        fingerprint: str,
    ) -> "StyleJudge":
        """Train once per training set. `kind` is lstm or cnn, and `texts` is called only then."""
        styles = int(labels.max()) + 1

        def build(folder: Path) -> None:
            log.info("Training the %s judge, once for this corpus", kind.upper())
            rows, everything = balanced_sample(labels, MAX_SENTENCES), texts()
            sample = [everything[i] for i in rows.tolist()]
            counts = Counter(word for text in sample for word in text.split())
            words = [word for word, n in counts.most_common(MAX_WORDS) if n > 1]
            torch.default_generator.manual_seed(0)
            judge = cls(kind, words, styles)
            judge._fit(sample, torch.tensor(labels[rows], dtype=torch.long))
            torch.save({"words": words, "weights": judge.network.state_dict()}, folder / "judge.pt")

        def load(folder: Path) -> "StyleJudge":
            saved = torch.load(folder / "judge.pt", weights_only=True)
            judge = cls(kind, saved["words"], styles)
            judge.network.load_state_dict(saved["weights"])
            return judge

        # One thread and a private seed: the weights depend neither on the caller nor on the cores.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                return cached("judges", digest(VERSION, kind, fingerprint), build, load)
        finally:
            torch.set_num_threads(threads)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        sentences = self._encode(texts)
        probabilities = np.zeros((len(texts), self.styles))
        for rows in same_length(sentences, range(len(texts)), BATCH):
            tokens = torch.tensor([sentences[i] for i in rows], dtype=torch.long)
            probabilities[rows] = self.network(tokens).softmax(-1).numpy()
        return probabilities

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's likeliest style."""
        return self(texts).argmax(1)

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[self.ids.get(w, UNKNOWN) for w in text.split()[:MAX_LENGTH]] for text in texts]

    @torch.enable_grad()
    def _fit(self, texts: Sequence[str], labels: torch.Tensor) -> None:
        sentences = self._encode(texts)

        def batches() -> Iterator[list[int]]:
            while True:
                epoch = same_length(sentences, torch.randperm(len(texts)).tolist(), BATCH)
                yield from (epoch[i] for i in torch.randperm(len(epoch)))

        steps = min(max(EPOCHS * len(texts) // BATCH, MIN_STEPS), MAX_STEPS)
        balance = len(labels) / self.styles / labels.bincount(minlength=self.styles).clamp(min=1)
        optimizer = torch.optim.Adam(self.network.parameters(), lr=5e-3, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        self.network.train()
        for rows in itertools.islice(batches(), steps):
            tokens = torch.tensor([sentences[i] for i in rows], dtype=torch.long)
            tokens[torch.rand(tokens.shape) < 0.05] = UNKNOWN  # Outputs will hold unseen words.
            logits = self.network(tokens)
            loss = nn.functional.cross_entropy(logits, labels[rows], balance, reduction="sum")
            optimizer.zero_grad()
            (loss / BATCH).backward()
            optimizer.step()
            schedule.step()


def style_judge(
    kind: str, styles: Styles, texts: Callable[[], Sequence[str]], labels: np.ndarray, key: str
) -> StyleJudge:
    """The lstm or cnn judge of a training split. `key` is that split's fingerprint."""
    fit = functools.partial(StyleJudge.fit_cached, kind)
    return for_each_attribute(fit, styles, texts, labels, key)


def same_length(sentences: Sequence[Sized], order: Sequence[int], size: int) -> list[list[int]]:
    """Row numbers in batches that need no padding."""
    groups = defaultdict(list)
    for i in order:
        groups[len(sentences[i])].append(i)
    return [batch for rows in groups.values() for batch in in_chunks(rows, size)]
