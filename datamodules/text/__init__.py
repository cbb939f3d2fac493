"""Lines, tokens, the vocabulary, and the lists of style words and stop words."""
