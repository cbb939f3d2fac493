import pytest
import torch

from disentext.lightning_modules import backtranslate as translating
from disentext.lightning_modules.backtranslate import Translator
from disentext.lightning_modules.options import BackTranslateOptions
from tests.support.presets import narrow

CPU = torch.device("cpu")
ASKED = BackTranslateOptions.instruction


@pytest.mark.slow
def test_a_batch_is_translated_as_transformers_translates_each_sentence(corpus, monkeypatch):
    monkeypatch.setattr(translating, "has_bfloat16", lambda device: False)
    translator = Translator(BackTranslateOptions.translator, None, ASKED, corpus.tokenizer)
    plain = {"our waiter was very rude on that day .": "Our waiter was very rude on that day."}
    plain |= {"good soup !": "Good soup!", "the pizza is cold .": "The pizza is cold."}
    for pieces, text in zip(translator(list(plain), CPU), plain.values(), strict=True):
        inputs = translator.tokenizer(ASKED + text, return_tensors="pt")
        assert pieces == translator.model.generate(**inputs, max_new_tokens=40)[0, 1:].tolist()
    assert "froid" in translator.tokenizer.decode(pieces)


def test_a_sentence_is_translated_once_for_each_instruction(corpus, monkeypatch):
    asked, translate = [], Translator._translate

    def counted(self, sources, device):
        asked.append(len(sources))
        return translate(self, sources, device)

    def translated(instruction, texts):
        name = narrow("backtranslate")["loss.translator"]
        return Translator(str(name), None, instruction, corpus.tokenizer)(texts, CPU)

    monkeypatch.setattr(Translator, "_translate", counted)
    first = translated("once: ", ["good soup", "bad soup", "good soup"])
    assert translated("once: ", ["bad soup", "cold soup"])[0] == first[1] and asked == [2, 1]
    translated("again: ", ["bad soup"])
    assert asked == [2, 1, 1]


def test_the_content_code_sees_the_translation_alone(build, monkeypatch):
    module = build("backtranslate").eval()
    monkeypatch.setattr(Translator, "__call__", lambda *_: [[20, 21, 1], [20, 21, 1], [30, 1]])
    codes = module.content(module.batch_of([[5, 6, 7], [8, 9], [5, 6, 7]])).mean
    torch.testing.assert_close(codes[0], codes[1])
    assert not torch.allclose(codes[0], codes[2])


def test_a_run_does_not_store_the_translator(build):
    module = build("backtranslate")
    pieces = len(module.translator.vectors)
    assert all(pieces not in weight.shape for weight in module.state_dict().values())
