"""A causal language model that runs here, and goes on with a prompt for one line.

It has two beam searches: a fast one, and one for any model.
"""

import copy
import functools
import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm.auto import trange

from disentext import hub
from disentext.backbone.batch import Tokens
from disentext.backbone.decoding import Hypothesis, Proposal, State, search_beams
from disentext.chat.local import load_language_model, stored_weights
from disentext.devices import has_bfloat16
from disentext.errors import DisentextError
from disentext.inference.drafting import Draft
from disentext.lightning_modules.prompt.task import Task

TOKENS_AT_ONCE = {"cpu": 2400, "cuda": 8000}  # Of all the drafts that are written together.
MOST_IN_FLOAT32 = 750_000_000  # Weights.
SLACK = 8  # A draft may be this many tokens longer than one and a half times its source.
# The architectures in which attention follows a given mask and positions, and nothing else.
MASKABLE = ("gemma", "llama", "mistral", "qwen2", "qwen3")


class Widening(nn.Module):
    """A linear layer that holds its weights in 16 bits, and multiplies in 32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.stored, self.bias = layer.weight.detach(), layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        # A few rows at a time stay in a CPU's cache. A GPU does better with few, large products.
        blocks = self.stored.split(128) if inputs.is_cpu else [self.stored]
        parts = [F.linear(inputs, rows.to(inputs)) for rows in blocks]
        return torch.cat(parts, -1) + (0 if self.bias is None else self.bias)


def load_writer(name: str, revision: str | None, device: torch.device) -> Any:
    """The model, which computes in bfloat16 where the device can, and otherwise in float32.

    A large model's weights then stay as they are stored, so it takes no more memory for that.
    """
    if has_bfloat16(device):
        return load_language_model(name, revision, device, torch.bfloat16)
    if stored_weights(name, revision)[0] <= MOST_IN_FLOAT32:
        return load_language_model(name, revision, device, torch.float32)
    model = load_language_model(name, revision, device)
    for path, part in list(model.named_modules()):
        if type(part) is nn.Linear and part is not model.get_output_embeddings():
            model.set_submodule(path, Widening(part))
    return model.float()


class LocalWriter:
    """Writes drafts with a causal model, by name or folder, that it loads onto `device`."""

    def __init__(self, name: str, revision: str | None, device: torch.device) -> None:
        self.name, self.tokenizer = name, hub.load_tokenizer(name, revision)
        config = hub.load_config(name, revision)
        kinds = " ".join(config.architectures or ())
        if config.is_encoder_decoder or "MaskedLM" in kinds:
            raise DisentextError(f"{name} is no causal language model, so it cannot be the writer")
        self.model = load_writer(name, revision, device)
        self.search = search_for(self.model)
        self.size = size = self.model.get_output_embeddings().out_features
        known = min(size, len(self.tokenizer))
        pieces = self.tokenizer.batch_decode([[i] for i in range(known)])
        breaking = {i: piece.partition("\n")[0] for i, piece in enumerate(pieces) if "\n" in piece}
        special = {i for i, added in self.tokenizer.added_tokens_decoder.items() if added.special}
        special |= {*self.tokenizer.all_special_ids, *range(known, size)}
        self.ends = self._marking(special | {i for i, head in breaking.items() if not head.strip()})
        self.last = self._marking({i for i, head in breaking.items() if head.strip()})
        # Some models begin every text with a start token, and some tokenisers add an end too.
        framed, (bare,) = self.tokenizer("a").input_ids, self.ids(["a"])
        self.start = list(takewhile(lambda token: token != bare[0], framed))

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The token ids of each text. Text that spells a control token stays text."""
        return self.tokenizer(
            list(texts), add_special_tokens=False, split_special_tokens=True
        ).input_ids

    @torch.no_grad()
    def write(
        self,
        task: Task,
        sentences: Sequence[str],
        count: int,
        bias: Tensor | None,
        temperature: float = 0,
        barred: Sequence[Collection[str]] = (),
    ) -> list[list[Draft]]:
        """A beam of `count` lines for each sentence, with `bias` added to each token's score.

        With a `temperature`, each step draws its tokens at random. `barred` has the words that
        each sentence's drafts must avoid.
        """
        # Whole texts are tokenised, since a part may be spelt otherwise alone.
        opening, *whole = self.ids([task.opening(), *map(task.text, sentences)])
        columns = zip(opening, *(ids[:-1] for ids in whole), strict=False)
        shared = [same[0] for same in takewhile(lambda column: len({*column}) == 1, columns)]
        suffixes = [ids[len(shared) :] for ids in whole]
        room = TOKENS_AT_ONCE.get(self.model.device.type, TOKENS_AT_ONCE["cpu"])
        size = max(room // ((count + 1) * max(*map(len, suffixes), 16)), 1)
        drafts = []
        for at in trange(
            0, len(suffixes), size, desc="Drafting", leave=False, delay=3, disable=None
        ):
            part = suffixes[at : at + size]
            limits = [max(len(ids), 12) * 3 // 2 + SLACK for ids in part]
            rules = LineRules(self.ends, self.last, self.ends.new_tensor(limits, dtype=torch.long))
            rules = rules._replace(bias=bias, temperature=temperature)
            if any(words := barred[at : at + size]):
                masks = map(self._barring, words, sentences[at : at + size])
                rules = rules._replace(barred=torch.stack(list(masks)))
            beams = self.search(self.start + shared, part, count, rules)
            drafts += [[Draft(self._line(ids), score) for score, ids in beam] for beam in beams]
        return drafts

    def _barring(self, words: Collection[str], sentence: str) -> Tensor:
        """A token of each word: its first that the rest of the sentence does not need."""
        rest = [word for word in re.findall(r"\w+", sentence) if word.lower() not in words]
        (needed,) = self.ids([f" {' '.join(rest)}"])
        forms = [f" {case(word)}" for word in words for case in (str, str.title, str.upper)]
        firsts = ([t for t in ids if t not in needed][:1] for ids in self.ids(forms or [""]))
        return self._marking({token for first in firsts for token in first})

    def _line(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids).partition("\n")[0].strip()

    def _marking(self, tokens: set[int]) -> Tensor:
        marked = torch.isin(torch.arange(self.size), torch.tensor(list(tokens), dtype=torch.long))
        return marked.to(self.model.device)


class LineRules(NamedTuple):
    """What a search for one line must keep to: where it ends, and which tokens it avoids."""

    ends: Tensor  # Whether each token ends a line. To a search, they are all one.
    last: Tensor  # Whether it has both text and a line break, as ".\n\n" has.
    limits: Tensor  # The most tokens in each sentence's drafts.
    bias: Tensor | None = None
    temperature: float = 0
    barred: Tensor | None = None  # For each sentence, whether its drafts must avoid each token.

    @property
    def end(self) -> int:
        """The token that stands for all those that end a line."""
        return int(self.ends.int().argmax())

    def scores(self, logits: Tensor, before: Tensor, rows: Tensor, time: int) -> Tensor:
        """The score of each token after the token `before`, in drafts of the sentences `rows`."""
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


def search_for(model: Any) -> "SharedSearch | PlainSearch":
    """The fastest search that suits a model. It takes the tokens that all prompts share, each
    one's own, the size of a beam and the rules, and gives a beam for each prompt.
    """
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
        self, shared: list[int], suffixes: list[list[int]], count: int, rules: LineRules
    ) -> list[list[Hypothesis]]:
        cache, device = copy.deepcopy(self._cache_of(*shared)), self.model.device
        start, lengths = len(shared), torch.tensor(list(map(len, suffixes)), device=device)
        owner, ends = torch.repeat_interleave(lengths), lengths.cumsum(0)
        place = torch.arange(len(owner), device=device) - (ends - lengths)[owner]
        own_past = F.pad((owner[:, None] == owner).tril(), (start, 0), value=True)

        def read(words: Tensor, seen: Tensor, places: Tensor, keep: Tensor | int = 0) -> Tensor:
            mask = torch.zeros_like(seen, dtype=self.model.dtype).masked_fill(
                ~seen, torch.finfo(self.model.dtype).min
            )
            inputs = {
                "attention_mask": mask[None, None],
                "position_ids": start + places[None],
                "logits_to_keep": keep,
            }
            return self.model(words[None], cache=cache, **inputs).logits[0]

        def propose(words: Tensor, state: State, rows: Tensor, time: int) -> Proposal:
            (seen,) = state
            if time:
                seen = torch.cat([seen, torch.eye(len(rows), dtype=torch.bool, device=device)], 1)
                logits = read(words, seen, lengths[rows] + time - 1)
            else:
                sentences = torch.tensor([i for ids in suffixes for i in ids], device=device)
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
        self, shared: list[int], suffixes: list[list[int]], count: int, rules: LineRules
    ) -> list[list[Hypothesis]]:
        return [self._beam(shared + ids, row, count, rules) for row, ids in enumerate(suffixes)]

    def _beam(self, prompt: list[int], row: int, count: int, rules: LineRules) -> list[Hypothesis]:
        def scores(ids: Tensor, logits: Tensor) -> Tensor:
            rows = torch.full_like(ids[:, -1], row)
            return rules.scores(logits, ids[:, -1], rows, ids.shape[1] - len(prompt))

        inputs, end = torch.tensor([prompt], device=self.model.device), rules.end
        beams = {"num_beams": count, "num_return_sequences": count, "length_penalty": 0.0}
        output = self.model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            logits_processor=[scores],
            max_new_tokens=int(rules.limits[row]) + 1,
            eos_token_id=end,
            pad_token_id=end,
            output_scores=True,
            return_dict_in_generate=True,
            **(beams if count > 1 else {}),
        )
        lines = output.sequences[:, len(prompt) :].tolist()
        totals = (
            output.sequences_scores if count > 1 else torch.cat(output.scores).amax(1).sum()[None]
        )
        return [
            (total, line[: line.index(end)])
            for total, line in zip(totals.tolist(), lines, strict=True)
            if end in line and total > -1e8  # It fills a short beam with impossible lines.
        ]
