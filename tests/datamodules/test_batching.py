import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.datamodules.batching import Plan


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 200), st.integers(1, 40), st.integers(1, 8))
def test_an_epoch_holds_every_sentence_once(count, size, bucket):
    plan = Plan(np.arange(count) % 13, size, bucket, 0)
    for epoch in range(2):
        batches = [plan.rows(epoch * plan.per_epoch + i) for i in range(plan.per_epoch)]
        assert sorted(np.concatenate(batches)) == list(range(count))
        assert max(map(len, batches)) <= size
