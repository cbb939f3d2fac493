"""Measurements behind statements in the manual. Each has a target in the Makefile."""
