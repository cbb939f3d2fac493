"""A few labelled sentences, and ways to save them and read them back."""

import csv
import io
import json
import re

import pytest

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers import user_corpus
from disentext.datamodules.rows import Notes
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError

ROWS = [
    ["The food wasn't great, and it cost $12.", "negative"],
    ['"Lovely" café; kind staff.', "positive"],
    ["NA", "negative"],
    ["null", "positive"],
    ["We waited an hour for soup", "negative"],
    ['The pizza was a full 12"', "positive"],
]
HEADER = ["text", "label"]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def read(path, notes=None, **settings):
    config = DataConfig(str(path), **{"language": "en", "split_sentences": False} | settings)
    return [row[:3] for row in user_corpus.source(config).rows(notes or Notes())]


def advised_pattern(folder):
    """The first value of --files in the error that reading a folder gives."""
    with pytest.raises(DisentextError, match="--files") as error:
        read(folder)
    return re.search('use --files "(.*?)"', str(error.value))[1]


def clean(rows=ROWS, split="train"):
    return [(split, label, " ".join(Tokenizer().tokenize(text))) for text, label in rows]


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


CSV = table([HEADER, *ROWS])
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
