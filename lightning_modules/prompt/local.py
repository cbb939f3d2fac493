"""A causal language model that runs here, and goes on with a prompt for one line."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm.auto import trange

from disentext import hub
from disentext.chat.local import load_language_model, stored_weights
from disentext.devices import has_bfloat16
from disentext.errors import DisentextError
from disentext.lightning_modules.prompt.searches import LineRules, search_for
from disentext.lightning_modules.prompt.task import Draft, Task

TOKENS_AT_ONCE = {"cpu": 2400, "cuda": 8000}  # Of all the drafts that are written together.
MOST_IN_FLOAT32 = 750_000_000  # Weights.
SLACK = 8  # A draft may be this many tokens longer than one and a half times its source.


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
        """Text that spells a control token is text."""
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
        own = [ids[len(shared) :] for ids in whole]
        room = TOKENS_AT_ONCE.get(self.model.device.type, TOKENS_AT_ONCE["cpu"])
        size = max(room // ((count + 1) * max(*map(len, own), 16)), 1)
        drafts = []
        for at in trange(0, len(own), size, desc="Drafting", leave=False, delay=3, disable=None):
            part = own[at : at + size]
            limits = [max(len(ids), 12) * 3 // 2 + SLACK for ids in part]
            rules = LineRules(self.ends, self.last, self.ends.new_tensor(limits, dtype=torch.long))
            rules = rules._replace(bias=bias, temperature=temperature)
            if any(words := barred[at : at + size]):
                each = map(self._barring, words, sentences[at : at + size])
                rules = rules._replace(barred=torch.stack(list(each)))
            beams = self.search(self.start + shared, part, count, rules)
            drafts += [[Draft(self._line(ids), score) for score, ids in beam] for beam in beams]
        return drafts

    def _barring(self, words: Collection[str], sentence: str) -> Tensor:
        """A token of each word: its first that the rest of the sentence does not need."""
        rest = [word for word in re.findall(r"\w+", sentence) if word.lower() not in words]
        (needed,) = self.ids([f" {' '.join(rest)}"])
        forms = [f" {case(word)}" for word in words for case in (str, str.title, str.upper)]
        own = ([t for t in ids if t not in needed][:1] for ids in self.ids(forms or [""]))
        return self._marking({token for first in own for token in first})

    def _line(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids).partition("\n")[0].strip()

    def _marking(self, tokens: set[int]) -> Tensor:
        marked = torch.isin(torch.arange(self.size), torch.tensor(list(tokens), dtype=torch.long))
        return marked.to(self.model.device)
