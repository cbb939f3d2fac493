"""Language models that run here, through transformers."""

import functools
from typing import Any

import torch
from jinja2 import TemplateError

from disentext import hub
from disentext.chat.messages import ROOM_TO_THINK, Messages, without_system, without_thoughts
from disentext.devices import available_megabytes, best_device, has_bfloat16
from disentext.errors import DisentextError

WORKING_MEGABYTES = 600  # Beside the weights, at the least: torch, and the texts in progress.
MOST_IN_FLOAT32 = 750_000_000  # Weights.


def load_language_model(name: str, revision: str | None, device: torch.device) -> Any:
    """A causal model on `device`, if there is room for it.

    A GPU computes in 16 bits. A processor computes in 32, or with 8-bit weights for a large model.
    """
    stored = hub.load_config(name, revision).dtype or torch.float32
    files = hub.folder(name, revision).glob("model*.safetensors")
    count = sum(file.stat().st_size for file in files) // stored.itemsize
    if device.type != "cpu":
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float16
    else:
        dtype = torch.float32 if count <= MOST_IN_FLOAT32 else torch.uint8
    needed, room = count * dtype.itemsize // 2**20 + WORKING_MEGABYTES, available_megabytes(device)
    if needed > room:
        raise DisentextError(
            f"{name} would run out of memory: it needs {needed:,} MB, and this job has {room:,} MB "
            f"on {device}; give it more, or name a smaller model, as with --set loss.writer=NAME"
        )
    load = functools.partial(hub.load_model, name, "AutoModelForCausalLM", revision)
    if dtype == torch.uint8:
        from disentext.chat.quantised import quantised

        return quantised(load, (name, hub.revision(name, revision)))
    return load(dtype=dtype).to(device)


class LocalChat:
    """An instruction model that answers messages, one at a time."""

    at_once = 1

    def __init__(self, model: str) -> None:
        self.model, self.signature = model, f"{model}@{hub.revision(model)}"
        self.identity, self.rooms = self.signature, ROOM_TO_THINK

    def __call__(self, messages: Messages, limit: int) -> str:
        """The likeliest answer. A model that thinks first gets more than `limit` tokens."""
        tokenizer, model = self._loaded
        prompt = self.prompt(messages)
        inputs = tokenizer(prompt, add_special_tokens=False, return_tensors="pt").to(model.device)
        begun = "<think>" if prompt.rstrip().endswith("<think>") else ""  # A template may write it.
        for place, room in enumerate(rooms := self.rooms):
            with torch.no_grad():
                written = model.generate(**inputs, max_new_tokens=limit + room, do_sample=False)
            written = written[0, inputs["input_ids"].shape[1] :]
            reply = tokenizer.decode(written, skip_special_tokens=True)
            if answer := without_thoughts(begun + reply):
                self.rooms = rooms[place:]
                return answer
            if len(written) < limit + room:
                break
        raise DisentextError(f"{self.model} gives no answer; name another instruction model")

    def prompt(self, messages: Messages) -> str:
        """A conversation as the text that the model goes on with, by its chat template."""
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
        return tokenizer, load_language_model(self.model, None, torch.device(best_device()))
