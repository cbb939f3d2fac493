"""Prompt and rerank."""

from disentext.lightning_modules.prompt.method import Prompt

__all__ = ["Prompt"]
