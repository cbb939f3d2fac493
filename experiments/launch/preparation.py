"""Fetch and build, before any job starts, all that the jobs will need.

Compute nodes often have no network, and many jobs should not each wait for the same file.
"""

from collections.abc import Iterable
from dataclasses import astuple

from disentext import hub
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.download import glove_file
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.vectors import corpus_word2vec
from disentext.experiments.config import RunConfig
from disentext.experiments.scoring.outputs import build_evaluator
from disentext.lightning_modules.options import EraseOptions


def prepare(configs: Iterable[RunConfig], *, evaluate: bool, pretrained: bool = False) -> None:
    """Fetch and build all that these runs will need, before any of them starts.

    Compute nodes often have no network, and many jobs should not each wait for the same file.
    `evaluate` adds the models that score the test set, and `pretrained` the pretrained ones.
    """
    corpora: dict[tuple, Corpus] = {}
    judged = set()
    for config in configs:
        if (key := astuple(config.data)) not in corpora:
            corpora[key] = load_corpus(config.data)
        if config.cls.writes_text and key not in judged:
            judged.add(key)
            _ = corpora[key].selection_classifier
            if evaluate:
                build_evaluator(corpora[key], pretrained=pretrained)
            if pretrained:  # It defines the neighbours of a content code.
                hub.folder(EraseOptions().encoder_for(corpora[key].tokenizer.language))
        config.cls.lexicon(corpora[key])
        language = corpora[key].tokenizer.language
        for name, commit in config.cls.pretrained(config.model, config.loss, language).items():
            if commit:
                hub.folder(name, commit)
        if not config.cls.writes_text:
            continue
        if config.model.vectors == "glove":
            glove_file()
        elif config.model.vectors == "word2vec":
            corpus_word2vec(corpora[key], config.model.embedding_dim)
