import pytest

from symgeo.verdict import Verdict

HOLDS, FAILS, UNKNOWN = Verdict


@pytest.mark.parametrize("verdict", Verdict)
def test_a_verdict_has_no_truth_value(verdict):
    with pytest.raises(TypeError):
        bool(verdict)


def test_unknown_decides_nothing():
    assert [~HOLDS, ~UNKNOWN] == [FAILS, UNKNOWN]
    assert [Verdict.all([UNKNOWN, other]) for other in Verdict] == [UNKNOWN, FAILS, UNKNOWN]
    assert [Verdict.any([UNKNOWN, other]) for other in Verdict] == [HOLDS, UNKNOWN, UNKNOWN]
