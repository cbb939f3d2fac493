import pytest

from disentext.evaluation.metrics import self_bleu_at


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(5, 70), (80, 50), (90, 30)], 40),
        ([(5, 70), (85, 50), (90, 30)], 50),
        ([(5, 70), (95, 52), (80, 20), (90, 10)], 54),  # The first crossing counts.
        ([(5, 70), (84, 50)], None),
        ([(90, 50), (95, 40)], None),
    ],
)
def test_self_bleu_is_read_where_the_curve_rises_through_the_level(points, expected):
    assert self_bleu_at(85, [{"acc": acc, "self_bleu": kept} for acc, kept in points]) == expected
