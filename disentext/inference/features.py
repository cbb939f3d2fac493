"""A model that gives codes and writes no text, as its users see it."""

from collections.abc import Iterable, Iterator
from itertools import islice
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
        given = (line for line in ([text] if isinstance(text, str) else text) if line is not PAUSE)
        lines = (require_text(number, line) for number, line in enumerate(given, 1))
        while chunk := [" ".join(visible(line).split()) for line in islice(lines, CHUNK)]:
            if tokenized:
                tokenizer = self._module.blueprint.tokenizer
                chunk = [natural(line.split(), tokenizer, source="2") for line in chunk]
            written = np.array(list(map(bool, chunk)))[:, None]
            yield Codes(*(own * written for own in self._module.split(self._module.encoder(chunk))))

    def _no_codes(self) -> Codes:
        return self._module.split(self._module.encoder([]))
