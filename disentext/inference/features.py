"""A model that gives codes and writes no text, as its users see it."""

import logging
from collections.abc import Iterable, Iterator
from itertools import compress, islice
from typing import TYPE_CHECKING

import numpy as np

from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.lines import PAUSE
from disentext.datamodules.text.tokenizer import visible
from disentext.errors import DisentextError
from disentext.inference.model import Codes, Model
from disentext.inference.reading import CHUNK, require_text
from disentext.inference.rewriter import NO_TEXT, Rewriter

if TYPE_CHECKING:
    from disentext.lightning_modules.erase import Erase

log = logging.getLogger(__name__)


class Features(Model):
    """Its encoder reads each line whole, as it was written."""

    def __init__(self, module: "Erase", origin: str = "a LightningModule") -> None:
        if not module.dev_scores:
            raise DisentextError(f"the eraser of {origin} is not fitted; train it to the end")
        self._module, self._origin, self._warning = module, origin, None
        self.styles, self.attributes = module.styles.choices, module.styles.attributes
        self.method, self.strength = module.blueprint.method, 1.0
        self.parts = {"style": slice(0, module.encoder.dim)}

    @property
    def _rewriter(self) -> Rewriter:  # type: ignore[override]
        raise DisentextError(NO_TEXT.format(self.method))

    def encode_stream(
        self, text: str | Iterable[str], *, tokenized: bool = False
    ) -> Iterator[Codes]:
        """The same as `encode`, some lines at a time. It ends by counting those that were cut."""
        module, encoder = self._module, self._module.encoder
        given = (line for line in ([text] if isinstance(text, str) else text) if line is not PAUSE)
        lines = ((number, require_text(number, line)) for number, line in enumerate(given, 1))
        cut: list[int] = []
        while numbered := dict(islice(lines, CHUNK)):
            chunk = [" ".join(visible(line).split()) for line in numbered.values()]
            if tokenized:
                tokenizer = module.blueprint.tokenizer
                chunk = [natural(line.split(), tokenizer, source="2") for line in chunk]
            cut += compress(numbered, map(encoder.is_cut, chunk))
            has_words = np.array(list(map(bool, chunk)))[:, None]
            yield Codes(*(code * has_words for code in module.split(encoder(chunk))))
        if cut:
            log.warning(
                "Lines longer than the %d tokens that the encoder reads (%d, first on line %d) "
                "were cut, so their codes are of their start only",
                *(encoder.max_tokens, len(cut), cut[0]),
            )

    def _no_codes(self) -> Codes:
        return self._module.split(self._module.encoder([]))
