"""`disentext rewrite`: a writer with no corpus, and only a description or a few examples."""

from collections.abc import Sequence

import torch
from torch import nn

from disentext import hub
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.devices import best_device
from disentext.errors import DisentextError, unknown
from disentext.inference.prompting.pipeline import PromptRewriter
from disentext.inference.prompting.task import Task, described
from disentext.inference.reading import Reader
from disentext.lightning_modules.options import PROBE_ENCODER, PromptOptions
from disentext.styles import Styles, style_key


class UntrainedRewriter(PromptRewriter):
    """Rewrites into one style: a `description`, or the target `to` of the options' examples."""

    def __init__(self, options: PromptOptions, to: str | None, description: str | None) -> None:
        if bool(options.examples) == bool((description or "").strip()) or (to and description):
            raise DisentextError("give either --examples, with --to, or --describe")
        self._tasks = described(description) if description else _by_examples(options.examples, to)
        # An English model's tokeniser lists the common words, which tells them from names.
        words = filter(str.isalpha, sorted(hub.load_tokenizer(PROBE_ENCODER).get_vocab()))
        facts = Facts(Vocabulary(list(words)), language="", reads_any_word=True)
        reader, (commit,) = Reader(Tokenizer(), facts), options.writers_commit().values()
        super().__init__(Styles([self._tasks[0].target]), reader, nn.Module(), options, commit)

    def tasks(self, label: int) -> Sequence[Task]:
        return self._tasks

    @property
    def device(self) -> torch.device:
        return torch.device(best_device())


def _by_examples(examples: list[list[str]], to: str | None) -> list[Task]:
    """With the examples whose target is `to`, which may be left out if they have only one."""
    targets = {style_key(target): target for *_, target in examples}
    if to is None and len(targets) > 1:
        raise DisentextError(f"name a target with --to: {', '.join(targets.values())}")
    if (key := style_key(examples[0][2] if to is None else to)) not in targets:
        raise unknown("target of the examples", str(to), targets.values())
    pairs = [(old, new) for old, new, target in examples if style_key(target) == key]
    return [Task.shown_by("", targets[key], pairs)]
