import math

import pytest
import torch

from disentext.backbone.batch import Batch
from disentext.lightning_modules.idel_plus import edits


def test_the_costs_of_an_edit():
    source, rewrite = Batch.of([[5, 100, 900, 0]]), Batch.of([[5, 5, 40, 40, 40]])
    assert edits.lost(source.words, rewrite).tolist() == [[False, True, True, False]]
    meaning = edits.meaning(source, torch.tensor([[-1, 4, 1, -torch.inf]]))
    assert meaning[0].tolist() == pytest.approx([math.log(5), 0, 0.75 * math.log(900), 0])
