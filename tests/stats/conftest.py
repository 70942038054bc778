import numpy as np
import pytest


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def levels(random):
    """Makes a series from (level, length) pairs, with relative normal noise."""

    def make(*parts, noise=0.01):
        flat = np.concatenate([np.full(length, float(level)) for level, length in parts])
        return flat * (1 + noise * random.normal(size=len(flat)))

    return make


@pytest.fixture
def correlated(random):
    """Makes autoregressive noise with a standard deviation of 1."""

    def make(correlation, length):
        values = random.normal(size=length)
        for at in range(1, length):
            values[at] = correlation * values[at - 1] + (1 - correlation**2) ** 0.5 * values[at]
        return values

    return make
