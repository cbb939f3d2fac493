"""Training speed. Each function runs in a process of its own, on one thread.

Times are that process's CPU seconds, so another busy core hardly moves them.
"""

import tempfile
from contextlib import suppress
from time import process_time
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from benchmarks import baseline
from disentext.backbone.batch import Batch
from disentext.callbacks.annealing import Schedule
from disentext.datamodules.batching import take
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.evaluation.selection import balanced_sample
from disentext.experiments.config import RunConfig, resolve
from disentext.experiments.training.fit import train

WARM_UP, EXACT_STEPS = 20, 32  # The heap grows until the longest batches have been seen.
BASELINE_STEPS, DEV_SENTENCES = 250, 500


class _Enough(Exception):
    """Ends a training once it has been measured."""


def _config(method: str, profile: str, data: str) -> tuple[RunConfig, Corpus]:
    # Word vectors do not change the cost of a step, and the paper's size would need its own.
    # With the full softmax, as the baseline has, both loops compute the same update.
    paper = {"model.vectors": "random", "model.softmax": "exact"} if profile == "paper" else {}
    plain = {"model.stray_discount": 0}  # Both loops must weigh every word, as the dev NLL does.
    config = resolve({"method": method, "profile": profile, "data": data}, paper, plain)
    return config, load_corpus(config.data)


def _module(config: RunConfig, corpus: Corpus) -> Any:
    module: Any = config.build(corpus)
    module.content_noise.prepare(corpus.train)
    return module


class _Clock(pl.Callback):
    """Times real training from batch to batch, and the part of it inside `training_step`."""

    def __init__(self) -> None:
        self.batches: list[Batch] = []
        self.seconds = self.inside = self.mark = 0.0

    def on_train_start(self, trainer: Any, module: Any) -> None:
        step = module.training_step

        def timed(batch: Batch, batch_idx: int) -> Any:
            start = process_time()
            terms = step(batch, batch_idx)
            self.inside += process_time() - start
            self.batches.append(batch)
            return terms

        module.training_step, self.module, self.mark = timed, module, process_time()

    def on_train_batch_end(self, trainer: Any, module: Any, *_: Any) -> None:
        self.seconds += process_time() - self.mark
        self.check(module)
        self.mark = process_time()

    def check(self, module: Any) -> None:
        """After each step: start or stop the measurement."""
        if module.global_step == WARM_UP:
            self.batches, self.seconds, self.inside = [], 0.0, 0.0
        if module.global_step == WARM_UP + EXACT_STEPS:
            raise _Enough

    def fit(self, config: RunConfig) -> None:
        """Train until `check` has seen enough."""
        with tempfile.TemporaryDirectory() as folder, suppress(_Enough):
            train(config, folder, callbacks=[self])


class _BesideProducts(_Clock):
    """Also times square float32 products between steps, so that both meet the same machine."""

    def __init__(self) -> None:
        super().__init__()
        self.squares = [torch.randn(3, size, size) for size in (512, 1024, 2048)]
        self.rates: list[list[float]] = []  # GFLOPS, for each step and size.

    def check(self, module: Any) -> None:
        if module.global_step > WARM_UP and module.global_step % 2:
            self.rates.append([_matmul_rate(*square) for square in self.squares])
        super().check(module)


def _matmul_rate(a: Tensor, b: Tensor, out: Tensor) -> float:
    start, size = process_time(), len(a)
    for _ in range(repeats := 2048 // size):
        torch.mm(a, b, out=out)
    return 2 * size**3 * repeats / (process_time() - start) / 1e9


def useful_flops(module: Any, batch: Batch) -> int:
    """Six for each weight of a matrix product on a real token or a sentence: two forward, four
    backward. Padding, the adversaries' own updates and all elementwise work count for nothing.
    """

    def weights(*parts: torch.nn.Module) -> int:
        return sum(w.numel() for part in parts for w in part.parameters() if w.ndim == 2)

    encoder, decoder = module.encoder, module.decoder
    heads = encoder.style, encoder.content, module.mul_style, module.mul_content
    return 6 * (
        int(batch.lengths.sum()) * weights(encoder.rnn)
        + len(batch.targets) * weights(decoder.rnn, decoder.softmax)
        + batch.size * weights(*heads, decoder.to_start, decoder.to_input, decoder.to_output)
    )


def exact_ours(data: str) -> dict[str, float]:
    """The speed of DRLST at the paper's size, beside that of plain matrix products."""
    clock = _BesideProducts()
    clock.fit(_config("drlst", "paper", data)[0])
    return {
        "sentences_per_second": sum(batch.size for batch in clock.batches) / clock.seconds,
        "words_per_sentence": float(torch.cat([b.lengths for b in clock.batches]).float().mean()),
        "gflops": sum(useful_flops(clock.module, b) for b in clock.batches) / clock.seconds / 1e9,
        "best_matmul_gflops": float(np.max(clock.rates)),
        "median_matmul_gflops": float(np.median(clock.rates, 0).max()),
    }


def exact_baseline(data: str) -> dict[str, float]:
    """The speed of the same mathematics in a plain PyTorch loop."""
    config, corpus = _config("drlst", "paper", data)
    return _speed_of(baseline.DRLSTLoop(_module(config, corpus)), config, corpus)


def _transformer(data: str) -> RunConfig:
    return resolve(
        {"method": "idel", "profile": "plain", "data": data, "model.backbone": "transformer"}
    )


def transformer_ours(data: str) -> dict[str, float]:
    """The speed of IDEL on the Transformer, with all of its losses."""
    (clock := _Clock()).fit(_transformer(data))
    return {"sentences_per_second": sum(batch.size for batch in clock.batches) / clock.seconds}


def transformer_baseline(data: str) -> dict[str, float]:
    """The speed of a bare autoencoder of that size, in a plain PyTorch loop."""
    corpus = load_corpus((config := _transformer(data)).data)
    loop = baseline.TransformerLoop(
        config.model, len(corpus.vocabulary), config.train.learning_rate
    )
    return _speed_of(loop, config, corpus)


def _speed_of(loop: Any, config: RunConfig, corpus: Corpus) -> dict[str, float]:
    batches = baseline.batches(corpus.train, config.train.batch_size, corpus.max_length)
    for _ in range(3):  # Its batches all have one shape, so a few steps are enough.
        loop.step(*next(batches))
    start, sentences = process_time(), 0
    for _ in range(EXACT_STEPS // 3):
        loop.step(*(batch := next(batches)))
        sentences += len(batch[0])
    return {"sentences_per_second": sentences / (process_time() - start)}


def _dev(corpus: Corpus) -> Batch:
    return take(corpus.dev, balanced_sample(corpus.dev.labels, DEV_SENTENCES))


def to_loss_baseline(data: str) -> dict[str, float]:
    """The first steps of the `cpu` run, on its schedules, and the dev NLL a token they reach."""
    config, corpus = _config("idel", "cpu", data)
    module, dev = _module(config, corpus), _dev(corpus)
    loop = baseline.IDELLoop(module)
    steps = config.train.steps(-(-len(corpus.train) // config.train.batch_size))
    batches = baseline.batches(corpus.train, config.train.batch_size, corpus.max_length)
    schedules: list[Schedule] = module.schedules()
    start = process_time()
    for step in range(BASELINE_STEPS):
        for schedule in schedules:
            schedule.apply(module, step / steps)
        loop.step(*next(batches))
    seconds = process_time() - start
    with torch.no_grad():
        code = torch.cat([q.mean for q in module.eval().encode(dev)], -1)
        nll = baseline.nll(module.decoder, dev.words, dev.lengths, code) * dev.size
    return {"seconds": seconds, "steps": BASELINE_STEPS, "dev_nll": float(nll) / len(dev.targets)}


def to_loss_ours(data: str, goal: float) -> dict[str, float]:
    """The steps and seconds that the `cpu` run takes to reach a dev NLL of `goal`."""
    config, corpus = _config("idel", "cpu", data)
    dev = _dev(corpus)
    reached: dict[str, float] = {}

    class UntilGoal(_Clock):
        @torch.no_grad()
        def check(self, module: Any) -> None:
            if module.global_step % 20 == 0:
                codes = (q.mean for q in module.eval().encode(dev))
                nll = float(module.reconstruction(dev, *codes).sum()) / len(dev.targets)
                module.train()
                if nll <= goal:
                    reached.update(steps=module.global_step, dev_nll=nll)
                    raise _Enough

    clock = UntilGoal()
    clock.fit(config)
    seconds = clock.seconds if reached else np.inf
    return reached | {"seconds": seconds, "overhead": 1 - clock.inside / clock.seconds}
