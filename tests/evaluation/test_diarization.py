import json
from itertools import permutations

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import phonokern
from phonokern.cli.main import main
from phonokern.core.errors import FileError
from phonokern.evaluation.diarization import diarization_error
from phonokern.formats.records import Interval

SPANS = st.tuples(st.integers(0, 20), st.integers(1, 8)).map(lambda s: Interval(s[0], sum(s), ""))
TURNS = st.dictionaries(st.sampled_from("abc"), st.lists(SPANS, max_size=3))


def rttm(*turns, recording="talk"):
    line = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"
    return "".join(line.format(recording, *turn) for turn in turns)


@given(TURNS, TURNS, st.integers(0, 1))
def test_the_error_is_the_least_over_every_pairing_second_by_second(reference, result, collar):
    def speaking(turns, t):
        return {name for name, rows in turns.items() if any(a <= t < b for a, b, *_ in rows)}

    bounds = [time for rows in reference.values() for row in rows for time in row[:2]]
    scored = [t for t in range(30) if not any(b - collar <= t < b + collar for b in bounds)]
    pairs = [(speaking(reference, t), speaking(result, t)) for t in scored]
    renamings = [dict(zip("abc", order, strict=True)) for order in permutations("abc")]
    least = min(
        sum(max(len(ref), len(hyp)) - len(ref & set(map(names.get, hyp))) for ref, hyp in pairs)
        for names in renamings
    )
    error = diarization_error(reference, result, collar)
    assert (error.speech, sum(error[1:])) == (sum(len(ref) for ref, _ in pairs), least)


def test_rttm_is_scored_against_rttm_and_against_a_textgrid(tmp_path):
    reference, out = tmp_path / "all.rttm", tmp_path / "out"
    out.mkdir()
    reference.write_text(rttm((0, 6, "ana"), (6, 2, "bo")) + rttm((0, 2, "bo"), recording="lost"))
    (out / "talk.rttm").write_text(";; a comment\n" + rttm((1, 6, "x"), (7, 1.5, "y")))
    run = CliRunner().invoke(main, ["score", str(reference), str(out), "--json"])
    scores = json.loads(run.stdout)
    seconds = {"speech": 10, "missed": 3, "false_alarm": 0.5, "confusion": 1}
    assert scores["overall"] == {"diarization_error": 45, "right_speaker": 60, **seconds}
    assert scores["missing"] == ["lost"]
    phonokern.convert(out / "talk.rttm", tmp_path / "grids" / "talk.TextGrid")
    assert phonokern.score(reference, tmp_path / "grids").overall.rate == 45
    assert phonokern.score(tmp_path / "grids", out).overall.rate == 0


@pytest.mark.parametrize("line", ["SPEAKER talk 1 0.5", rttm((1, -2, "a")), rttm(("x", 2, "a"))])
def test_a_damaged_line_is_named(tmp_path, line):
    (tmp_path / "talk.rttm").write_text(rttm((0, 1, "a")) + line)
    with pytest.raises(FileError) as caught:
        phonokern.read_labels(tmp_path / "talk.rttm")
    assert caught.value.problem.line == 2
