"""Prompt and rerank: a pretrained language model drafts rewrites, and the corpus chooses.

All that is trained is the reranker's style classifier. The style code is its verdict. There is no
learnt content code: the mean of its word vectors stands in for one, and no rewrite uses it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from disentext import hub
from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.encoder import Code
from disentext.datamodules.corpus import Split
from disentext.datamodules.rows import POLARITIES, style_key
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS
from disentext.errors import DisentextError, require_at_least, unknown
from disentext.lightning_modules.base import Options, Terms, report
from disentext.lightning_modules.labelled import LabelledModule
from disentext.lightning_modules.prompt import examples
from disentext.lightning_modules.prompt.word_counts import edit_costs, token_penalties
from disentext.lightning_modules.prompt.writers import Draft, LocalWriter, ServedWriter

MINED = 6  # Example pairs that are taken from the corpus, for each style.
REMEMBERED = 10_000  # Sentences whose drafts are kept, since every strength ranks the same ones.


@dataclass
class PromptOptions(Options):
    writer: str = "HuggingFaceTB/SmolLM2-360M-Instruct"  # A causal model, by name or folder.
    served: bool = False  # Whether `writer` names a model on the server at OPENAI_BASE_URL.
    examples: list[list[str]] = field(
        default_factory=list
    )  # Each a source, an output and a target.
    drafts: int = 6
    avoid: float = 1.5  # How much the writer is steered from tokens that mark the other styles.
    rank_style: float = 4.0
    rank_likelihood: float = 0.5
    rank_lost: float = 3.0
    rank_invented: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, self, "drafts")
        if any(len(example) != 3 for example in self.examples):
            raise DisentextError("each of the examples must be a source, an output and a target")


class Prompt(LabelledModule):
    options = PromptOptions
    generates_by_sampling = True
    loss_options: PromptOptions
    counts: Tensor  # Of each word, in each style.
    mined: Tensor  # (styles, pairs, 2, tokens): sentences of the corpus, padded.

    @classmethod
    def pretrained(cls, loss: PromptOptions) -> dict[str, str | None]:  # type: ignore[override]
        return {loss.writer: None if loss.served else hub.commit(loss.writer)}

    def build_autoencoder(self, model: ModelConfig) -> None:
        if model.content_dim != model.embedding_dim:
            raise DisentextError("prompt needs model.content_dim to equal model.embedding_dim")
        for *_, target in self.loss_options.examples:
            if style_key(target) not in map(style_key, self.styles):
                raise unknown("style of an example", target, self.styles)
        styles = len(self.styles)
        self.register_buffer("counts", torch.zeros(styles, len(self.blueprint.words)))
        self.register_buffer(
            "mined", torch.zeros(styles, MINED, 2, examples.LONGEST, dtype=torch.long)
        )
        self._drafts: dict[tuple[str, int, int], list[Draft]] = {}

    def study(self, train: Split) -> None:
        labels = np.repeat(train.labels, np.diff(train.offsets))
        for style in range(len(self.styles)):
            self.counts[style] = torch.from_numpy(
                np.bincount(train.tokens[labels == style], minlength=self.counts.shape[1])
            )
            for place, rows in enumerate(
                examples.nearest_pairs(train, style, MINED, self.tokens.unk)
            ):
                for side, ids in enumerate(examples.sentence_ids(train, row) for row in rows):
                    self.mined[style, place, side, : len(ids)] = torch.tensor(ids)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        # Hiding some words teaches the classifier what to make of the drafts' unknown ones.
        hidden = torch.rand(batch.words.shape, device=self.device) < 0.1
        vectors = self.embedding(batch.words.masked_fill(hidden, self.tokens.unk))
        loss = F.cross_entropy(self.reader(vectors, batch.lengths), batch.labels)
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, classifier=loss)

    def content(self, batch: Batch) -> Code:
        real = ~padding(batch.lengths, batch.words.shape[1])[..., None]
        return Code((self.embedding(batch.words) * real).sum(1) / real.sum(1))

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """Nothing is reconstructed, so validation's NLL is that of the labels."""
        return F.cross_entropy(self.style_logits(batch), batch.labels, reduction="none")

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """Lightning's steps give ids, in which the unknown words are lost."""
        known = self.blueprint.vocabulary
        texts = self.restyle_texts(
            list(map(known.text, batch.sentences())), batch, style, 1, decoding
        )
        return [known.encode(text.split()) for text in texts]

    def restyle_texts(
        self, texts: Sequence[str], batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        """The strength weighs style against the edits. The source is always one of the drafts."""
        if strength <= 0:
            return list(texts)
        count = decoding.beam_size if decoding.strategy == "beam" else self.loss_options.drafts
        targets, chosen = goal.argmax(1).tolist(), []
        for text, target, drafts in zip(
            texts, targets, self.drafts(texts, targets, count), strict=True
        ):
            drafts = [Draft(text, max((draft.log_prob for draft in drafts), default=0)), *drafts]
            score = self.rank(drafts, target, strength)
            if decoding.strategy == "sample":
                score = score / decoding.temperature - torch.empty_like(score).exponential_().log()
            chosen.append(drafts[score.argmax()].text)
        return chosen

    def drafts(self, texts: Sequence[str], targets: Sequence[int], count: int) -> list[list[Draft]]:
        """Tokenised, like the texts."""
        if len(self._drafts) > REMEMBERED:
            self._drafts.clear()
        keys = [(text, target, count) for text, target in zip(texts, targets, strict=True)]
        for style in set(targets):
            if new := [
                key for key in dict.fromkeys(keys) if key[1] == style and key not in self._drafts
            ]:
                sentences = [self._plain(text) for text, *_ in new]
                beams = self.writer.write(self.frame(style), sentences, count, self.bias(style))
                for key, beam in zip(new, beams, strict=True):
                    self._drafts[key] = [
                        d._replace(text=t) for d in beam if (t := self._tokenised(d.text))
                    ]
        return [self._drafts[key] for key in keys]

    def rank(self, drafts: Sequence[Draft], target: int, strength: float) -> Tensor:
        """The first draft is the source. A word costs more if it is rare, and marks no style."""
        weight, known = self.loss_options, self.blueprint.vocabulary
        words = [draft.text.split() for draft in drafts]
        # Softened, so that a clear change of style still beats a doubtful one.
        fit = (
            self.style_logits(self.batch_of([known.encode(own) for own in words])) / 2
        ).log_softmax(-1)

        def cost(changed: set[str]) -> Tensor:
            return self._word_costs[known.encode(sorted(changed))].sum()

        lost = torch.stack([cost({*words[0]} - {*own}) for own in words])
        invented = torch.stack([cost({*own} - {*words[0]}) for own in words])
        likelihood = fit.new_tensor([draft.log_prob for draft in drafts])
        return (
            strength * weight.rank_style * fit[:, target]
            + weight.rank_likelihood * likelihood
            - weight.rank_lost * lost
            - weight.rank_invented * invented
        )

    def generate_texts(self, style: Tensor, decoding: Decoding) -> list[str]:
        """The writer goes on with a list of sentences in that style."""
        targets, written = style.argmax(1).tolist(), {}
        for target in sorted(set(targets)):
            frame = examples.writing_frame(
                self.styles[target], [new for _, new in self.pairs(target)]
            )
            beams = self.writer.write(
                frame,
                [""] * targets.count(target),
                1,
                self.bias(target),
                0.7 * decoding.temperature,
            )
            written[target] = iter(
                [self._tokenised(beam[0].text) if beam else "" for beam in beams]
            )
        return [next(written[target]) for target in targets]

    # What the writer is given

    @cached_property
    def writer(self) -> LocalWriter | ServedWriter:
        """It is no part of the module, so that runs and checkpoints stay small."""
        name = self.loss_options.writer
        if self.loss_options.served:
            return ServedWriter(name)
        return LocalWriter(name, self.blueprint.pretrained.get(name), self.device)

    def frame(self, target: int) -> examples.Frame:
        origin = self.styles[1 - target] if len(self.styles) == 2 else "original"
        return examples.rewriting_frame(origin, self.styles[target], self.pairs(target))

    def pairs(self, target: int) -> list[examples.Pair]:
        """The user's, or else ours for sentiment, or else the corpus's. Two styles share theirs."""
        given = self.loss_options.examples
        if not given and set(map(style_key, self.styles)) == set(POLARITIES):
            given = [[*pair, "positive"] for pair in examples.TO_POSITIVE]
        own = style_key(self.styles[target])
        pairs = [
            (old, new) if style_key(to) == own else (new, old)
            for old, new, to in given
            if style_key(to) == own or len(self.styles) == 2
        ]
        text = self.blueprint.vocabulary.text
        mined = (
            [self._plain(text(filter(None, ids))) for ids in pair]
            for pair in self.mined[target].tolist()
        )
        return pairs or [(old, new) for old, new in mined if old]

    def bias(self, target: int) -> Tensor | None:
        return (
            None if self.loss_options.served else self.loss_options.avoid * self._penalties[target]
        )

    @cached_property
    def _penalties(self) -> Tensor:
        assert isinstance(self.writer, LocalWriter)
        return token_penalties(self.counts, self.blueprint.words, self.writer)

    @cached_property
    def _word_costs(self) -> Tensor:
        costs = edit_costs(self.counts)
        costs[self.tokens.unk] = 1
        return costs

    def _plain(self, text: str) -> str:
        return natural(
            ["2" if t in NUMBER_TOKENS else t for t in text.split()], self.blueprint.tokenizer
        )

    def _tokenised(self, text: str) -> str:
        return " ".join(self.blueprint.tokenizer.tokenize(text))
