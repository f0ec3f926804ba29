import numpy as np
import pytest

from phonokern.measurement.lobanov import lobanov_scores


@pytest.mark.parametrize(
    ("tokens", "counted"),
    [
        ("i300 i320 i900? a700 a740", [300, 320, 700, 740]),
        ("i300 i900? i900? i900? a700 a740", [300, 300, 700, 740]),
        ("i300? i320? a700 a740", [300, 320, 700, 740]),
        ("i300 a700 " * 10 + "u2000?", [300, 700] * 10),
        ("a700 a300? a500?", [700, 300, 500]),
        ("inan i300 a700", [300, 700]),
    ],
)
def test_doubtful_tokens_count_only_where_they_cannot_be_spared(tokens, counted):
    rows = [(one[0], float(one[1:].rstrip("?")), one[-1] == "?") for one in tokens.split()]
    vowels, hertz, is_doubtful = map(np.array, zip(*rows, strict=True))
    expected = (hertz - np.mean(counted)) / np.std(counted, ddof=1)
    np.testing.assert_allclose(lobanov_scores(hertz[:, None], vowels, is_doubtful)[:, 0], expected)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_formants_that_do_not_vary_have_no_scores(count):
    scores = lobanov_scores(np.full((count, 3), 500.0), np.zeros(count), np.zeros(count, bool))
    assert scores.shape == (count, 3) and np.isnan(scores).all()
