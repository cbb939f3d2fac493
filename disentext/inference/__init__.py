"""Using a trained module: `rewriter` on tokenised text, and `model` on raw text."""
