"""A pretrained translator, whose translations are kept in the cache."""

import json
import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from disentext import hub
from disentext.datamodules.batching import by_length
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.devices import has_bfloat16
from disentext.evaluation.verdicts import Verdicts
from disentext.files import digest

log = logging.getLogger(__name__)

PIECES_AT_ONCE = 3000
LONGEST = 200  # The pieces of a sentence that are translated.
SLACK = 4  # A translation may be this many pieces longer than twice its source.
WORTH_A_NOTE = 5000  # Sentences.


class Translator:
    """It gives the ids of its own word pieces. It is no torch module, so runs do not store it."""

    def __init__(self, name: str, commit: str | None, instruction: str, words: Tokenizer) -> None:
        """It is given texts as `words` tokenises them."""
        self.name, self.commit, self.instruction, self.words = name, commit, instruction, words
        self.remembered: dict[str, list[int]] = {}

    @cached_property
    def tokenizer(self) -> Any:
        return hub.load_tokenizer(self.name, self.commit)

    @cached_property
    def model(self) -> Any:
        return hub.load_model(
            self.name, "AutoModelForSeq2SeqLM", revision=self.commit, attn_implementation="eager"
        )

    @cached_property
    def vectors(self) -> Tensor:
        """One of unit variance for each piece."""
        table = self.model.get_input_embeddings().weight.detach()
        return torch.nn.functional.layer_norm(table, table.shape[1:])

    @cached_property
    def kept(self) -> Verdicts:
        revision = self.commit or hub.revision(self.name)
        return Verdicts(
            digest("translations", 1, self.name, revision, self.instruction, self.words.scheme)
        )

    def remember(self, texts: Sequence[str], device: torch.device) -> None:
        """Hold these in memory, so that a training step does not wait for the disk."""
        self.remembered = dict(zip(texts, self(texts, device), strict=True))

    def __call__(self, texts: Sequence[str], device: torch.device) -> list[list[int]]:
        if all(text in self.remembered for text in texts):
            return [self.remembered[text] for text in texts]
        if self.kept.missing(texts):
            with self.kept.lock():  # Other ranks and seeds wait for the same translations.
                self._fill_cache(self.kept.missing(texts), device)
        return [json.loads(value) for value in self.kept.of(texts)]

    def _fill_cache(self, texts: Sequence[str], device: torch.device) -> None:
        if not texts:
            return
        if many := len(texts) >= WORTH_A_NOTE:
            log.info("%s translates %s sentences, once", self.name, f"{len(texts):,}")
        # Without its capitals and usual spacing, a sentence is often mistranslated.
        asked = [self.instruction + natural(text.split(), self.words) for text in texts]
        ids = self.tokenizer(asked, truncation=True, max_length=LONGEST).input_ids
        batches = by_length(np.arange(len(ids)), np.array(list(map(len, ids))), PIECES_AT_ONCE)
        for rows in tqdm(batches, leave=False, disable=None if many else True):
            written = self._translate([ids[row] for row in rows], device)
            self.kept.add(
                (texts[row], json.dumps(pieces).encode())
                for row, pieces in zip(rows, written, strict=True)
            )

    @torch.no_grad()
    def _translate(self, sources: list[list[int]], device: torch.device) -> list[list[int]]:
        """Greedily. A finished sentence leaves the batch, so one that rambles costs little."""
        from transformers import EncoderDecoderCache

        model, end = self.model.to(device), self.tokenizer.eos_token_id
        inputs = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(device)
        asking = len(self.tokenizer.tokenize(self.instruction))
        limits = 2 * (inputs.attention_mask.sum(1) - asking) + SLACK
        written: list[list[int]] = [[] for _ in sources]
        rows, seen = torch.arange(len(sources), device=device), inputs.attention_mask
        past = EncoderDecoderCache([])
        pieces = torch.full_like(rows, model.generation_config.decoder_start_token_id)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            states = model.get_encoder()(**inputs).last_hidden_state
            for step in range(1, int(limits.max()) + 1):
                output = model(
                    encoder_outputs=(states,),
                    attention_mask=seen,
                    decoder_input_ids=pieces[:, None],
                    cache=past,
                )
                pieces = output.logits[:, -1].float().max(-1).indices
                for row, piece in zip(rows.tolist(), pieces.tolist(), strict=True):
                    written[row].append(piece)
                going = ((pieces != end) & (limits[rows] > step)).nonzero()[:, 0]
                if not len(going):
                    break
                if len(going) < len(rows):
                    rows, pieces, states, seen = (t[going] for t in (rows, pieces, states, seen))
                    past.batch_select_indices(going)
        return written
