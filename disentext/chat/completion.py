"""A causal language model that runs here, and goes on with many prompts that begin alike.

Their common opening is read once. The rest of them all lie in one sequence, in which a mask lets
each see only its own past. A rewrite mostly copies its source, so each step also guesses the next
tokens from the source, and keeps those that the model would have written.
"""

import copy
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext import hub
from disentext.chat.local import load_language_model
from disentext.errors import DisentextError

# The architectures in which attention follows a given mask and positions, and nothing else.
MASKABLE = ("gemma", "llama", "mistral", "qwen2", "qwen3", "smollm3")
TOKENS_AT_ONCE = {"cpu": 750, "cuda": 4000}  # Of the prompts' own parts. Each attends past all.
GUESSES, MOST_GUESSES = 32, 7  # Tokens in a step: for all prompts together, and for one.
SLACK = 24  # A line may be this many tokens longer than one and a half times its source.


@dataclass
class Row:
    """A prompt that is being continued."""

    unread: list[int]
    source: list[int] = field(default_factory=list)
    lean: float = 0
    written: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)  # Of its tokens, in the common sequence.
    copied: int = 0  # How far into the source the writing has come.

    def guess(self, count: int) -> list[int]:
        """What follows in the source, if the last token that was written is from there."""
        if self.written:
            start = max(self.copied - 2, 0)
            if self.written[-1] not in self.source[start : start + 12]:
                return []
            later = self.source[self.copied : self.copied + 10]
            if self.written[-1] in later:
                self.copied += later.index(self.written[-1]) + 1
        return self.source[self.copied : self.copied + count]


class Completer:
    """Finishes lines with a causal model, by name or folder, that it loads onto `device`."""

    def __init__(self, name: str, revision: str | None, device: torch.device) -> None:
        from transformers import AttentionInterface

        self.tokenizer, config = hub.load_tokenizer(name, revision), hub.load_config(name, revision)
        if config.is_encoder_decoder or "MaskedLM" in " ".join(config.architectures or ()):
            raise DisentextError(f"{name} is no causal language model, so it cannot be the writer")
        self.model = load_language_model(name, revision, device)
        self.size = self.model.get_output_embeddings().out_features
        self.maskable = config.model_type in MASKABLE and not getattr(config, "sliding_window", 0)
        if self.maskable:
            AttentionInterface.register("grouped", _grouped_attention)
            self.model.config._attn_implementation = "grouped"
        added = self.tokenizer.added_tokens_decoder
        self.ends = {*self.tokenizer.all_special_ids, *(i for i in added if added[i].special)}
        # Some models begin every text with a start token, and some tokenisers add an end too.
        framed, (bare,) = self.tokenizer("a").input_ids, self.ids(["a"])
        self.start = list(takewhile(lambda token: token != bare[0], framed))
        self._opened = functools.lru_cache(6)(self._open)

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The token ids of each text. Text that spells a control token stays text."""
        options = {"add_special_tokens": False, "split_special_tokens": True}
        return self.tokenizer(list(texts), **options).input_ids

    @torch.no_grad()
    def choose(self, opening: str, prompts: Sequence[str], answers: Sequence[str]) -> Tensor:
        """After each prompt, the log-probability of each answer's first token."""
        firsts = [ids[0] for ids in self.ids(answers)]
        parts = [
            self._read(cache, shared, rows, [0] * len(rows)).log_softmax(-1)[:, firsts]
            for cache, shared, rows in self._batches(opening, prompts)
        ]
        return torch.cat(parts).cpu()

    @torch.no_grad()
    def complete(
        self,
        opening: str,
        prompts: Sequence[str],
        sources: Sequence[str],
        leans: Sequence[float],
        bias: Tensor | float = 0,
        temperature: float = 0,
    ) -> list[str]:
        """The rest of each prompt's line, or "" if it does not end. Each follows `opening`.

        `sources` are the texts that the lines may copy from. A line's lean is added to the scores
        of its source's tokens, and `bias` to those of all tokens.
        With a `temperature`, the tokens are drawn at random.
        """
        lines, copies = [], zip(self.ids([f" {source}" for source in sources]), leans, strict=True)
        for cache, shared, rows in self._batches(opening, prompts):
            for row in rows:
                row.source, row.lean = next(copies)
            writing = rows
            while writing:
                count = min(max(GUESSES // len(writing), 1), MOST_GUESSES) if self.maskable else 0
                guesses = [row.guess(count) for row in writing]
                for row, guess in zip(writing, guesses, strict=True):
                    row.unread += guess
                scores = self._read(cache, shared, writing, [*map(len, guesses)]) + bias
                if temperature:
                    scores = scores / temperature - torch.empty_like(scores).exponential_().log()
                parts = scores.split([len(guess) + 1 for guess in guesses])
                steps = zip(writing, guesses, parts, strict=True)
                writing = [row for row, guess, part in steps if self._goes_on(row, guess, part)]
            lines += [self._text(row.written).partition("\n")[0].strip() for row in rows]
        return lines

    def _text(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    def _goes_on(self, row: Row, guess: list[int], scores: Tensor) -> bool:
        """Keep the guesses up to the first wrong one, and the model's own token in its place."""
        scores[:, row.source] += row.lean
        chosen = scores.argmax(-1).tolist()
        right = len([*takewhile(lambda pair: pair[0] == pair[1], zip(guess, chosen, strict=False))])
        del row.places[len(row.places) - len(guess) + right :]
        row.copied, row.unread = row.copied + right, [chosen[right]]
        for token in chosen[: right + 1]:
            if token in self.ends or token >= len(self.tokenizer):
                return False
            row.written.append(token)
            if "\n" in self._text([token]):
                return False
        if len(row.written) > len(row.source) * 3 // 2 + SLACK:
            row.written.clear()
        return bool(row.written)

    def _batches(
        self, opening: str, prompts: Sequence[str]
    ) -> Iterator[tuple[Any, int, list[Row]]]:
        """Some prompts at a time, with a cache of the tokens that they share, and their number."""
        # Whole texts are tokenised, since a part may be spelt otherwise alone.
        alone, *whole = self.ids([opening, *(opening + prompt for prompt in prompts)])
        columns = zip(alone, *(ids[:-1] for ids in whole), strict=False)
        shared = [same[0] for same in takewhile(lambda column: len({*column}) == 1, columns)]
        rows = [Row(ids[len(shared) :]) for ids in whole]
        room = TOKENS_AT_ONCE.get(self.model.device.type, TOKENS_AT_ONCE["cpu"])
        batches = math.ceil(sum(len(row.unread) for row in rows) / room)
        size = math.ceil(len(rows) / batches) if self.maskable else 1
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            yield copy.deepcopy(self._opened(*self.start, *shared)), len(self.start + shared), part

    def _open(self, *ids: int) -> Any:
        tokens = torch.tensor([ids], device=self.model.device)
        return self.model(tokens, use_cache=True, logits_to_keep=1).cache

    def _read(self, cache: Any, shared: int, rows: list[Row], guessed: list[int]) -> Tensor:
        """Read each row's unread tokens. Gives the logits before each guess, and after the last."""
        past, count = cache.get_seq_length(), sum(len(row.unread) for row in rows)
        seen = torch.zeros(count, past + count, dtype=torch.bool)
        seen[:, :shared] = True
        tokens: list[int] = []
        positions, wanted = list[int](), list[int]()
        for row, guesses in zip(rows, guessed, strict=True):
            first, end = len(tokens), len(tokens) + len(row.unread)
            tokens += row.unread
            positions += range(shared + len(row.places), shared + len(row.places) + end - first)
            wanted += range(end - guesses - 1, end)
            row.places += range(past + first, past + end)
            seen[first:end, row.places] = True
        tensor = functools.partial(torch.tensor, device=self.model.device)
        layout = {
            "attention_mask": seen.tril(past)[None, None].to(self.model.device),
            "position_ids": tensor([positions]),
            "logits_to_keep": tensor(wanted),
        }
        inputs = layout if self.maskable else {}
        logits = self.model(tensor([tokens]), cache=cache, use_cache=True, **inputs).logits[0]
        return logits[-len(wanted) :].float()


def _grouped_attention(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Given a mask, transformers would copy the keys and values for each head that shares them."""
    heads = F.scaled_dot_product_attention(
        query, key, value, mask, is_causal=mask is None, scale=options["scaling"], enable_gqa=True
    )
    return heads.transpose(1, 2), None
