import re
import shutil
import subprocess
from functools import partial

import kaldialign
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from phonokern.evaluation import edits
from phonokern.evaluation.edits import GAP, align_tokens


def random_strings(count, longest):
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, longest, (count, 2))
    return [[rng.choice(list("abcde"), size).tolist() for size in pair] for pair in sizes]


def edit_counts(reference, hypothesis, **options):
    pairs = align_tokens(reference, hypothesis, **options).tolist()
    assert [i for i, _ in pairs if i != GAP] == list(range(len(reference)))
    assert [j for _, j in pairs if j != GAP] == list(range(len(hypothesis)))
    substitutions = sum(reference[i] != hypothesis[j] for i, j in pairs if GAP not in (i, j))
    return substitutions, len(pairs) - len(hypothesis), len(pairs) - len(reference)


@pytest.mark.parametrize(("count", "longest"), [(500, 12), (20, 700)])
def test_the_number_of_edits_is_the_levenshtein_distance(count, longest):
    for reference, hypothesis in random_strings(count, longest):
        assert (
            sum(edit_counts(reference, hypothesis))
            == kaldialign.edit_distance(reference, hypothesis)["total"]
        )


@pytest.mark.parametrize(
    ("error", "gap"), [(0, 0), (0.2, 0), (0.2, 900), (0.2, -2500), (0.7, 0), (1, 300)]
)
def test_long_sequences_are_cut_without_adding_an_edit(monkeypatch, error, gap):
    monkeypatch.setattr("phonokern.evaluation.edits._WINDOW", 3000)
    rng = np.random.default_rng(0)
    reference = rng.integers(40, size=12_000)
    hypothesis = np.where(rng.random(12_000) < error, rng.integers(40, 80, 12_000), reference)
    hypothesis = np.repeat(
        hypothesis, rng.choice(3, 12_000, p=[error / 8, 1 - error / 4, error / 8])
    )
    extra = rng.integers(40, size=max(gap, 0))
    hypothesis = np.concatenate([hypothesis[:4000], extra, hypothesis[4000 + max(-gap, 0) :]])
    sides = [list(map(str, side)) for side in (reference, hypothesis)]
    assert sum(edit_counts(*sides)) == Levenshtein.distance(*sides)


def test_the_work_on_long_sequences_grows_with_their_length(monkeypatch):
    cells = []

    def counted(real, ref, hyp, *more):
        cells[-1] += len(ref) * len(hyp)
        return real(ref, hyp, *more)

    for name in ("_path", "_aligned"):
        monkeypatch.setattr(edits, name, partial(counted, getattr(edits, name)))
    for length in (50_000, 200_000):
        reference = np.random.default_rng(0).choice(list("abcdefghij"), length).tolist()
        cells.append(0)
        align_tokens(reference, [label for n, label in enumerate(reference) if n % 9])
    assert cells[1] < 6 * cells[0]


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sclite, from the sctk package")
def test_agrees_with_sclite(tmp_path):
    strings = random_strings(1500, 14) + random_strings(10, 400)
    for side, name in enumerate(("ref", "hyp")):
        lines = (f"{' '.join(pair[side])} (s_{n:04})\n" for n, pair in enumerate(strings))
        (tmp_path / name).write_text("".join(lines))
    command = "sctk sclite -r ref trn -h hyp trn -i rm -o pra stdout"
    output = subprocess.check_output(command.split(), cwd=tmp_path, text=True)
    rows = re.findall(r"Scores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", output)
    for (reference, hypothesis), row in zip(strings, rows, strict=True):
        expected, fewest = tuple(map(int, row)), edit_counts(reference, hypothesis)
        assert edit_counts(reference, hypothesis, sclite=True) == expected
        assert fewest == expected or sum(fewest) < sum(expected)


def test_sclite_spends_an_extra_edit_to_gain_matches():
    assert edit_counts("xxxab", "abyyy") == (5, 0, 0)
    assert edit_counts("xxxab", "abyyy", sclite=True) == (0, 3, 3)
