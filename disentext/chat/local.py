"""An instruction model that runs here, through transformers."""

import functools
from typing import Any

import torch
from jinja2 import TemplateError

from disentext import hub
from disentext.chat.messages import ROOM_TO_THINK, Messages, without_system, without_thoughts
from disentext.devices import best_device
from disentext.errors import DisentextError


class LocalChat:
    at_once = 1

    def __init__(self, model: str) -> None:
        self.model, self.signature = model, f"{model}@{hub.revision(model)}"
        self.identity, self.rooms = self.signature, ROOM_TO_THINK

    def __call__(self, messages: Messages, limit: int) -> str:
        """The likeliest answer. A model that thinks first gets more than `limit` tokens."""
        tokenizer, model = self._loaded
        prompt = self.prompt(messages)
        given = tokenizer(prompt, add_special_tokens=False, return_tensors="pt").to(model.device)
        begun = "<think>" * prompt.rstrip().endswith("<think>")  # Some templates write it.
        for place, room in enumerate(rooms := self.rooms):
            with torch.no_grad():
                written = model.generate(**given, max_new_tokens=limit + room, do_sample=False)
            written = written[0, given["input_ids"].shape[1] :]
            reply = tokenizer.decode(written, skip_special_tokens=True)
            if answer := without_thoughts(begun + reply):
                self.rooms = rooms[place:]
                return answer
            if len(written) < limit + room:
                break
        raise DisentextError(f"{self.model} gives no answer; name another instruction model")

    def prompt(self, messages: Messages) -> str:
        options = {"add_generation_prompt": True, "tokenize": False, "enable_thinking": False}
        try:
            return self._loaded[0].apply_chat_template(messages, **options)
        except TemplateError:
            return self._loaded[0].apply_chat_template(without_system(messages), **options)

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        tokenizer = hub.load_tokenizer(self.model)
        if not tokenizer.chat_template:
            raise DisentextError(f"{self.model} has no chat template; name an instruction model")
        return tokenizer, hub.load_model(self.model, "AutoModelForCausalLM").to(best_device())
