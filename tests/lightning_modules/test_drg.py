from disentext.backbone.batch import WHOLE_WORDS as TOKENS
from disentext.lightning_modules.drg import find_markers, mark


def test_markers_are_salient_ngrams_matched_longest_first():
    sentences = [([5, 6], 0)] * 4 + [([5, 7], 1), ([6], 1)]
    assert find_markers(sentences, TOKENS, 2, 2.4, 2) == [(5, 6), (6,)]  # 5/1, then 5/2
    assert mark([5, 6, 7, 8], {(5,), (5, 6), (6, 7), (8,)}, TOKENS) == [True, True, False, True]
