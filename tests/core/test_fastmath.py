import numpy as np
import pytest

from phonokern.core.fastmath import exp32, log32


@pytest.mark.parametrize("x", np.float32([1e-30, 0.3, 0.7071, 1, 1.4143, 7, 3e20]))
def test_log_matches_libm(x):
    assert log32(x) == pytest.approx(np.log(float(x)), rel=3e-7, abs=3e-7)


@pytest.mark.parametrize("x", np.float32([-50, -3.3, -0.34, 0, 0.35, 12]))
def test_exp_matches_libm(x):
    assert exp32(x) == pytest.approx(np.exp(float(x)), rel=1e-5)
