import csv
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.neighbors import KNeighborsClassifier
from tone_corpus import write_tone_corpus

from phonokern import PhonokernError, study
from phonokern.cli.commands.study import command
from phonokern.studies import leak
from phonokern.studies.catalogue import STUDIES
from phonokern.studies.timit import _CORE_TEST, read_timit
from phonokern.studies.vowels import condensed


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    return write_tone_corpus(tmp_path_factory.mktemp("tones"), sentences=2, phones=10)


@pytest.fixture(scope="module")
def one_split(tones, tmp_path_factory):
    """In TIMIT's standard layout, where each study trains once and not four times."""
    folder = tmp_path_factory.mktemp("timit")
    for number, side in enumerate(["TRAIN", "TRAIN", "TRAIN", "TEST"]):
        shutil.copytree(tones / f"speaker{number}", folder / side / "DR1" / f"M{number}")
    return folder


def column(findings, name):
    place = findings.table.header.index(name)
    return {row[0]: row[place].value for row in findings.table.rows}


@pytest.mark.parametrize(
    "name", ["prospects", "boundaries", "kernels", "probabilities", "reduction", "vowels", "sweep"]
)
def test_a_study_tells_clear_tones_apart(one_split, name):
    table = study(name, one_split, size=200).table
    place = table.header.index("accuracy %")
    assert np.median([row[place].value for row in table.rows]) > 85


def test_the_states_study_counts_every_window_once_for_each_system(one_split):
    found = study("states", one_split)
    assert column(found, "stacked MFCC")["all"] > 85
    totals = dict.fromkeys((row[0] for row in found.details.rows), 0)
    for system, *_, count in found.details.rows:
        totals[system] += count
    windows = read_timit(one_split).windows()
    assert set(totals.values()) == {np.count_nonzero(windows.speakers == 3)}


def test_the_recogniser_hears_clear_tones(one_split):
    found = study("recogniser", one_split)
    assert column(found, "phone error %")["default SME"] < 20
    assert [row[0] for row in found.details.rows] == ["aa_ao", "ae", "ih_ix", "iy", "s"]


def test_only_the_oracle_does_well_on_shuffled_audio(shared_data, tmp_path):
    for number, speaker in enumerate(sorted((shared_data / "timit_sample/corpus").iterdir())[:8]):
        shutil.copytree(speaker, tmp_path / ("test" if number < 2 else "train") / speaker.name)
    found = study("leak", tmp_path)
    real, shuffled = column(found, "accuracy %"), column(found, "on shuffled audio %")
    chance = shuffled.pop(leak.COMMONEST)
    assert shuffled.pop(leak.ORACLE) > chance + 5
    assert max(shuffled.values()) < chance
    assert real[leak.ORACLE] > real[leak.PLAIN] + 10


def test_no_fold_trains_on_a_speaker_that_it_tests(tones):
    timit = read_timit(tones)
    folds = [[set(side.speakers) for side in fold] for fold in timit.folds(timit.windows(), 500)]
    assert [(len(train), train & test) for train, test in folds] == [(3, set())] * 4
    assert set().union(*(test for _, test in folds)) == {0, 1, 2, 3}


def test_full_timit_is_tested_on_its_core_set_without_the_dialect_sentences(tones, tmp_path):
    folders = ["TRAIN/DR1/FAAA0", "TEST/DR2/MZZZ0", *(f"TEST/DR1/{s.upper()}" for s in _CORE_TEST)]
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        for stem, suffix in [(s, x) for s in ("SA1", "SX9") for x in (".wav", ".phn")]:
            source = tones / "speaker0" / f"sx0{suffix}"
            shutil.copy(source, tmp_path / folder / (stem + suffix.upper()))
    timit = read_timit(tmp_path)
    ((train, test),) = timit.splits
    assert (len(train), len(test), len(timit.sentences)) == (1, 24, 25)


def test_the_command_writes_a_table_and_a_plot_but_over_no_file_of_the_users(tones, tmp_path):
    arguments = ["stationarity", str(tones), str(tmp_path)]
    for _ in range(2):
        assert CliRunner().invoke(command, arguments).exit_code == 0
    table = tmp_path / "stationarity.csv"
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [row["phone"] for row in rows] == ["aa", "ae", "ix", "iy", "s"]
    assert (tmp_path / "stationarity.png").read_bytes().startswith(b"\x89PNG")
    table.write_text("my notes")
    with pytest.raises(PhonokernError):
        study("stationarity", tones, tmp_path)
    assert table.read_text() == "my notes"


@pytest.mark.parametrize("name", sorted(set(STUDIES) - {"speaker-id"}))
def test_a_corpus_with_other_labels_is_refused(tones, tmp_path, name):
    shutil.copytree(tones, tmp_path / "other")
    for path in tmp_path.glob("other/*/*.phn"):
        path.write_text("0 8000 ʔ\n", "utf-8")
    with pytest.raises(PhonokernError, match=r"too few|none of the vowels"):
        study(name, tmp_path / "other")


@pytest.mark.parametrize(
    ("row", "message"),
    [("5,i,0,2200", "line 2: f1 must be above"), ("5,i,270", "line 2: has no value for f2")],
)
def test_a_bad_row_of_formants_is_named(tmp_path, row, message):
    (tmp_path / "vowels.csv").write_text(f"Speaker,Vowel,F1,F2\n{row}\n")
    with pytest.raises(PhonokernError, match=message):
        study("vowels", tmp_path / "vowels.csv")


def test_the_condensed_set_is_small_and_gets_every_row_right():
    points = np.random.default_rng(0).normal(size=(300, 2))
    labels = (points[:, 0] > 0).astype(int)
    kept = condensed(points, labels)
    assert kept.sum() < 60
    assert KNeighborsClassifier(1).fit(points[kept], labels[kept]).score(points, labels) == 1
