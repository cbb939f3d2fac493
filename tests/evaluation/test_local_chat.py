import pytest
import torch

from disentext.chat.local import LocalChat
from disentext.chat.messages import conversation
from disentext.errors import DisentextError
from tests.support.language_models import save_model

MESSAGES = conversation("Be brief.", [], "Why?")
TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}|{% endfor %}"
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
MAY_THINK = "{% if enable_thinking is not false %}<think>{% endif %}"


def test_a_template_without_a_system_role_and_one_that_thinks_by_default(tmp_path):
    chat = LocalChat(save_model(tmp_path, template=NO_SYSTEM + TURNS + MAY_THINK))
    assert chat.prompt(MESSAGES) == "user: Be brief.\n\nWhy?|"
    assert chat(MESSAGES, 5)


@pytest.mark.parametrize("thoughts", [100, 10_000])
def test_a_model_that_always_thinks_gets_room_for_it(tmp_path, monkeypatch, thoughts):
    chat = LocalChat(save_model(tmp_path, template=f"{TURNS}<think>"))
    tokenizer, model = chat._loaded
    reply = torch.tensor([tokenizer("room " * thoughts + "</think> clean").input_ids])

    def generate(input_ids, max_new_tokens, **_):
        return torch.cat([input_ids, reply[:, :max_new_tokens]], 1)

    monkeypatch.setattr(model, "generate", generate)
    if thoughts < 1000:
        assert chat(MESSAGES, 5) == "clean"
    else:
        with pytest.raises(DisentextError, match="gives no answer"):
            chat(MESSAGES, 5)
