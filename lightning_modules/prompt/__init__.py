"""Prompt and rerank."""

from disentext.lightning_modules.prompt.method import Prompt, PromptOptions

__all__ = ["Prompt", "PromptOptions"]
