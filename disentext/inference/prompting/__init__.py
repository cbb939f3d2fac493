"""Rewriting by a pretrained language model, for `prompt` and for `rewrite`."""
