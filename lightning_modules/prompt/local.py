"""A causal language model that runs here, and goes on with a prompt for one line."""

from collections.abc import Sequence
from itertools import takewhile

import torch
from torch import Tensor
from tqdm.auto import trange

from disentext import hub
from disentext.devices import has_bfloat16
from disentext.errors import DisentextError
from disentext.lightning_modules.prompt.searches import LineRules, search_for
from disentext.lightning_modules.prompt.task import Draft, Task

TOKENS_AT_ONCE = 1200  # Of all the drafts that are written together.
SLACK = 8  # A draft may be this many tokens longer than one and a half times its source.


class LocalWriter:
    def __init__(self, name: str, revision: str | None, device: torch.device) -> None:
        self.name, self.tokenizer = name, hub.load_tokenizer(name, revision)
        config = hub.load_config(name, revision)
        kinds = " ".join(config.architectures or ())
        if config.is_encoder_decoder or "MaskedLM" in kinds:
            raise DisentextError(f"{name} is no causal language model, so it cannot be the writer")
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.model = hub.load_model(name, "AutoModelForCausalLM", revision, dtype=dtype).to(device)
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
    ) -> list[list[Draft]]:
        """A beam of `count` lines for each sentence, with `bias` added to each token's score.

        With a `temperature`, each step draws its tokens at random.
        """
        # Whole texts are tokenised, since a part may be spelt otherwise alone.
        opening, *whole = self.ids([task.opening(), *map(task.text, sentences)])
        columns = zip(opening, *(ids[:-1] for ids in whole), strict=False)
        shared = [same[0] for same in takewhile(lambda column: len({*column}) == 1, columns)]
        own = [ids[len(shared) :] for ids in whole]
        size = max(TOKENS_AT_ONCE // ((count + 1) * max(*map(len, own), 16)), 1)
        drafts = []
        for at in trange(0, len(own), size, desc="Drafting", leave=False, delay=3, disable=None):
            part = own[at : at + size]
            limits = [max(len(ids), 12) * 3 // 2 + SLACK for ids in part]
            rules = LineRules(self.ends, self.last, self.ends.new_tensor(limits, dtype=torch.long))
            rules = rules._replace(bias=bias, temperature=temperature)
            beams = self.search(self.start + shared, part, count, rules)
            drafts += [[Draft(self._line(ids), score) for score, ids in beam] for beam in beams]
        return drafts

    def _line(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids).partition("\n")[0].strip()

    def _marking(self, tokens: set[int]) -> Tensor:
        marked = torch.isin(torch.arange(self.size), torch.tensor(list(tokens), dtype=torch.long))
        return marked.to(self.model.device)
