"""Using a trained model: a rewriter turns texts into texts, and an embedder turns them into codes.

- `rewriter` has the interface, and the verdict on a rewrite. `reading` finds its sentences.
- `autoencoding` rewrites by moving a style code, and `prompting` by a language model.
- `meaning` verifies any rewrite, and `embedding` gives the codes.
- `model` is what users hold. `calibration` rewrites a corpus's own sentences, to be scored.
"""
