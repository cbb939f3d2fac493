"""An instruction model that answers a conversation, here or on an OpenAI-compatible server."""

import functools
import os
from typing import Any

import torch

from disentext import hub
from disentext.devices import best_device
from disentext.errors import DisentextError

Messages = list[dict[str, str]]
RETRIES = 5  # The client waits longer before each.


class LocalChat:
    def __init__(self, model: str) -> None:
        self.model, self.signature = model, f"{model}@{hub.revision(model)}"
        self.identity = self.signature

    def __call__(self, messages: Messages, limit: int) -> str:
        """The likeliest answer of at most `limit` tokens."""
        tokenizer, model = self._loaded
        given = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        with torch.no_grad():
            written = model.generate(**given, max_new_tokens=limit, do_sample=False)
        return tokenizer.decode(written[0, given["input_ids"].shape[1] :], skip_special_tokens=True)

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        tokenizer = hub.load_tokenizer(self.model)
        if not tokenizer.chat_template:
            raise DisentextError(f"{self.model} has no chat template; name an instruction model")
        return tokenizer, hub.load_model(self.model, "AutoModelForCausalLM").to(best_device())


class ServedChat:
    """The key, if the server wants one, is `OPENAI_API_KEY`."""

    def __init__(self, model: str, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise DisentextError("the server's address must be like http://localhost:8000/v1")
        # An address may hold a password, so results name the model alone.
        self.model, self.signature, self.identity = model, f"{model}@served", f"{model}@{url}"
        self.openai, key = hub.optional("openai"), os.environ.get("OPENAI_API_KEY") or "none"
        self.client = self.openai.OpenAI(base_url=url, api_key=key, max_retries=RETRIES)

    def __call__(self, messages: Messages, limit: int) -> str:
        return next(iter(self.sample(messages, limit, 1, 0)), "")

    def sample(self, messages: Messages, limit: int, count: int, temperature: float) -> list[str]:
        """`count` answers, or fewer from a server that gives only one."""
        try:
            answer = self.client.chat.completions.create(
                model=self.model,
                messages=messages,
                max_tokens=limit,
                temperature=temperature,
                n=count,
            )
        except self.openai.OpenAIError as error:
            cause = " ".join(str(error).split())
            raise DisentextError(
                f"the server did not answer for {self.model} ({cause:.200}); run the command again "
                "when it does"
            ) from error
        return [choice.message.content or "" for choice in getattr(answer, "choices", None) or ()]
