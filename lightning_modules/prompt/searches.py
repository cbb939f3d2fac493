"""Two beam searches for the lines that follow some prompts: a fast one, and one for any model."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.decoding import Hypothesis, Proposal, State, search_beams
from disentext.backbone.tokens import Tokens

# The architectures in which attention follows a given mask and positions, and nothing else.
MASKABLE = ("gemma", "llama", "mistral", "qwen2", "qwen3")


class LineRules(NamedTuple):
    ends: Tensor  # Whether each token ends a line. To a search, they are all one.
    last: Tensor  # Whether it has both text and a line break, as ".\n\n" has.
    limits: Tensor  # The most tokens in each sentence's drafts.
    bias: Tensor | None = None
    temperature: float = 0
    barred: Tensor | None = None  # For each sentence, whether its drafts must avoid each token.

    @property
    def end(self) -> int:
        return int(self.ends.int().argmax())

    def scores(self, logits: Tensor, before: Tensor, rows: Tensor, time: int) -> Tensor:
        """Of each token after the token `before`, in drafts of the sentences `rows`."""
        log_probs = (logits.float() / (self.temperature or 1)).log_softmax(-1)
        ending, over = log_probs[:, self.ends].logsumexp(-1), self.limits[rows] <= time
        if time:
            ending, over = ending.masked_fill(self.last[before], 0), over | self.last[before]
        scores = log_probs if self.bias is None else log_probs + self.bias
        scores = scores.masked_fill(self.ends | over[:, None], -torch.inf)
        if self.barred is not None:
            scores.masked_fill_(self.barred[rows], -torch.inf)
        scores[:, self.end] = ending if time else -torch.inf
        return (
            scores - torch.empty_like(scores).exponential_().log() if self.temperature else scores
        )


# It is given the tokens that all prompts share, each one's own, and the size of a beam.
Search = Callable[[list[int], list[list[int]], int, LineRules], list[list[Hypothesis]]]


def search_for(model: Any) -> Search:
    maskable = model.config.model_type in MASKABLE
    windowed = getattr(model.config, "sliding_window", None)
    return SharedSearch(model) if maskable and not windowed else PlainSearch(model)


class SharedSearch:
    """All drafts lie in one sequence, and a mask lets each see only its own past.

    So the prompt is read once and held once, and so is each sentence, however many drafts it has.
    """

    def __init__(self, model: Any) -> None:
        self.model, self._cache_of = model, functools.lru_cache(8)(self._read)

    def _read(self, *ids: int) -> Any:
        from transformers import DynamicCache

        cache, words = DynamicCache(), torch.tensor([ids], device=self.model.device)
        self.model(words, use_cache=True, logits_to_keep=1, cache=cache)
        return cache

    def __call__(
        self, shared: list[int], own: list[list[int]], count: int, rules: LineRules
    ) -> list[list[Hypothesis]]:
        cache, device = copy.deepcopy(self._cache_of(*shared)), self.model.device
        start, lengths = len(shared), torch.tensor(list(map(len, own)), device=device)
        owner, ends = torch.repeat_interleave(lengths), lengths.cumsum(0)
        place = torch.arange(len(owner), device=device) - (ends - lengths)[owner]
        own_past = F.pad((owner[:, None] == owner).tril(), (start, 0), value=True)

        def read(words: Tensor, seen: Tensor, places: Tensor, keep: Tensor | int = 0) -> Tensor:
            mask = torch.zeros_like(seen, dtype=self.model.dtype).masked_fill(
                ~seen, torch.finfo(self.model.dtype).min
            )
            given = {
                "attention_mask": mask[None, None],
                "position_ids": start + places[None],
                "logits_to_keep": keep,
            }
            return self.model(words[None], cache=cache, **given).logits[0]

        def propose(words: Tensor, state: State, rows: Tensor, time: int) -> Proposal:
            (seen,) = state
            if time:
                seen = torch.cat([seen, torch.eye(len(rows), dtype=torch.bool, device=device)], 1)
                logits = read(words, seen, lengths[rows] + time - 1)
            else:
                sentences = torch.tensor([i for ids in own for i in ids], device=device)
                logits = read(sentences, own_past, place, ends - 1)
            return Proposal(*rules.scores(logits, words, rows, time).topk(count), (seen,))

        return search_beams(propose, (own_past[ends - 1],), count, Tokens(bos=-1, eos=rules.end))


class PlainSearch:
    """transformers' own generation, a sentence at a time, so that no padding is needed."""

    def __init__(self, model: Any) -> None:
        from transformers import GenerationConfig

        self.model = model
        model.generation_config = GenerationConfig()  # Its makers' may sample, or punish repeats.

    def __call__(
        self, shared: list[int], own: list[list[int]], count: int, rules: LineRules
    ) -> list[list[Hypothesis]]:
        return [self._beam(shared + ids, row, count, rules) for row, ids in enumerate(own)]

    def _beam(self, prompt: list[int], row: int, count: int, rules: LineRules) -> list[Hypothesis]:
        def scores(ids: Tensor, logits: Tensor) -> Tensor:
            rows = torch.full_like(ids[:, -1], row)
            return rules.scores(logits, ids[:, -1], rows, ids.shape[1] - len(prompt))

        given, end = torch.tensor([prompt], device=self.model.device), rules.end
        beams = {"num_beams": count, "num_return_sequences": count, "length_penalty": 0.0}
        found = self.model.generate(
            given,
            attention_mask=torch.ones_like(given),
            logits_processor=[scores],
            max_new_tokens=int(rules.limits[row]) + 1,
            eos_token_id=end,
            pad_token_id=end,
            output_scores=True,
            return_dict_in_generate=True,
            **(beams if count > 1 else {}),
        )
        lines = found.sequences[:, len(prompt) :].tolist()
        totals = (
            found.sequences_scores if count > 1 else torch.cat(found.scores).amax(1).sum()[None]
        )
        return [
            (total, line[: line.index(end)])
            for total, line in zip(totals.tolist(), lines, strict=True)
            if end in line and total > -1e8  # It fills a short beam with impossible lines.
        ]
