"""Instruction models that answer a conversation, here or on a server."""
