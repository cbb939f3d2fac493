"""IDEL+, this project's own method: take the style's words out, and fill the gaps in another.

The style code is what a classifier reads in the sentence. The content code is one vector for
each word that is left once the words that it relied on are gone.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.decoding import as_drawn, style_fit
from disentext.backbone.encoder import Code, mean_over_tokens
from disentext.backbone.salience import word_counts
from disentext.datamodules.corpus import Split
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.idel_plus.cuts import Cuts, foreign_habits, lost_words, meaning
from disentext.lightning_modules.idel_plus.infiller import Infiller, Template, draft_nll, fill_gaps
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.lightning_modules.options import IDELPlusOptions

ROWS = 256  # Drafts whose style is read at a time.
HYPOTHESES = 2048  # Searched at a time.


class IDELPlus(LabelledMethod):
    """Cuts out the words that its classifier relies on, fills the gaps, and ranks the results."""

    options = IDELPlusOptions
    decodes = False  # Its content code is a vector for each word.
    loss_options: IDELPlusOptions
    foreign: Tensor  # (styles, words)

    def build_autoencoder(self, model: ModelConfig) -> None:
        self.infiller = Infiller(self.backbone, len(self.styles))
        self.register_buffer("foreign", torch.zeros(len(self.styles), len(self.backbone.words)))

    def study(self, train: Split) -> None:
        sentences = torch.tensor(train.labels).bincount(minlength=len(self.styles))
        counts = torch.from_numpy(word_counts(train, *self.foreign.shape))
        self.foreign.copy_(foreign_habits(counts, sentences))

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight, style = self.loss_options, self.style_vectors[batch.labels]
        # Zeroing words at random teaches the classifier what to make of a missing word.
        vectors = self.embedding(batch.words).detach()
        draws = torch.rand_like(vectors[..., 0]).gather(1, self.tokens.word_starts(batch.words))
        shown = draws[..., None] >= weight.reader_dropout
        classifier = F.cross_entropy(self.reader(vectors * shown, batch.lengths), batch.labels)

        masked, opened = Cuts(batch, self.evidence(batch, style)).for_training()
        template = Template.cut(batch, masked, opened)
        model = self.infiller.language_model
        states = model.teacher_forced(batch, style)
        language_model = model.score(batch, states).mean()
        nll = self.infiller.nll(batch, states, masked, template).mean()

        loss = nll + weight.language_model * language_model + weight.classifier * classifier
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, nll=nll, language_model=language_model, classifier=classifier)

    @torch.no_grad()
    def evidence(self, batch: Batch, direction: Tensor) -> Tensor:
        """How far each word moves the classifier's logits along a direction among the styles."""
        effects = self.reader.occlusion(self.embedding(batch.words), batch.lengths)
        effects = effects - effects.mean(-1, keepdim=True)
        evidence = (effects * direction[:, None]).sum(-1)
        fixed = ~batch.is_word | (batch.words == self.tokens.unk)
        return F.pad(evidence.masked_fill(fixed, -torch.inf), (0, 1), value=-torch.inf)

    def template(self, batch: Batch) -> tuple[Tensor, Template]:
        """The sentence without any of the words marked for its own style."""
        evidence = self.evidence(batch, self.style_logits(batch).softmax(-1))
        masked = Cuts(batch, evidence).marked(self.loss_options.shares[-1])
        return masked, Template.cut(batch, masked)

    def content(self, batch: Batch) -> Code:
        """The mean of the per-word vectors."""
        template = self.template(batch)[1]
        return Code(mean_over_tokens(self.infiller.content(template), template.lengths))

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        states = self.infiller.language_model.teacher_forced(batch, style)
        return self.infiller.nll(batch, states, *self.template(batch))

    def restyle(
        self, batch: Batch, goals: Tensor, strengths: Tensor, decoding: Decoding
    ) -> list[list[int]]:
        """It copies what it keeps, so strength 0 is the very text."""
        if not strengths.any():
            return batch.sentences()
        return super().restyle(batch, goals, strengths, decoding)

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """The best-ranked candidate or, when sampling, one drawn by its rank."""
        size = decoding.beam_size if decoding.strategy == "beam" else max(self.loss_options.beam, 1)
        evidence = self.evidence(batch, -style)
        owners, drafts = self.candidates(batch, style, evidence, size)
        score = as_drawn(self.rank(batch, style, evidence, self.batch_of(drafts), owners), decoding)
        best = {owners[i]: drafts[i] for i in score.argsort(stable=True).tolist()}
        return [best[row] for row in range(batch.size)]

    def candidates(
        self, batch: Batch, style: Tensor, evidence: Tensor, size: int
    ) -> tuple[list[int], list[list[int]]]:
        """Each sentence itself, and a beam of fillings for each of its cuts, with their rows."""
        cuts = Cuts(batch, evidence).candidates(self.loss_options.shares, self.loss_options.widen)
        rows = torch.arange(batch.size, device=self.device)[:, None]
        distinct = torch.cat([torch.cat([rows, cut], 1) for cut in cuts]).unique(dim=0)
        by_sentence = [{tuple(words): None} for words in batch.sentences()]
        for part in distinct.split(max(HYPOTHESES // size, 1)):
            source_rows, masked = part[:, 0], part[:, 1:].bool()
            template = Template.cut(batch.at(source_rows), masked)
            beams = fill_gaps(self.infiller, template, style, source_rows, size)
            for row, beam in zip(source_rows.tolist(), beams, strict=True):
                by_sentence[row] |= dict.fromkeys(tuple(words) for _, words in beam)
        owners = [row for row, drafts in enumerate(by_sentence) for _ in drafts]
        return owners, [list(words) for drafts in by_sentence for words in drafts]

    def rank(
        self, source: Batch, style: Tensor, evidence: Tensor, new: Batch, owners: list[int]
    ) -> Tensor:
        """Style, fluency and content of each draft, all by this model's own heads."""
        weight, rows = self.loss_options, torch.tensor(owners, device=self.device)
        parts = zip(new.words.split(ROWS), new.lengths.split(ROWS), strict=True)
        logits = torch.cat(
            [self.reader(self.embedding(words), lengths) for words, lengths in parts]
        )
        fit = (style_fit(logits) * style[rows]).sum(-1)
        lost, content = lost_words(source.words[rows], new), meaning(source, evidence[:, :-1])
        # The classifier is sure long before the last of several habits has gone.
        foreign = (self.foreign[:, new.words].sum(-1).T * style[rows].clamp(0, 1)).sum(-1)
        return (
            weight.rank_style * fit
            - weight.rank_edits * foreign
            - weight.rank_fluency * draft_nll(self.infiller.language_model, new, style, rows)
            - (lost * (weight.rank_edits + weight.rank_meaning * content[rows])).sum(1)
        )

    def invent(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """The prior over content is the language model, so this always samples."""
        model = self.infiller.language_model
        if decoding.strategy != "sample":
            decoding = Decoding("sample", temperature=0.7 * decoding.temperature)
        return model.write(style, self.bounds(len(style), None), decoding)
