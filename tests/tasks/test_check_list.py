"""check.csv over many runs, and the Praat script that steps through it."""

import csv
import os
import re
import shutil
import subprocess
import unicodedata

import pytest
from recordings import put, put_grid

import phonokern
from phonokern.core.errors import FileError
from phonokern.tasks.align_checks import Check, ranked
from phonokern.tasks.demo import CORPUS

TEST = phonokern.read_corpus(CORPUS / "test").recordings
NAMES = ("=a, 'b$'", "sub/é")


@pytest.fixture
def align(demo, tmp_path):
    """Aligns two recordings, each with a word that no dictionary has."""
    model = phonokern.SpeechModel.load(demo.folder / "synthetic.model")
    for name, one in zip(NAMES, TEST, strict=False):
        first, _, *rest = one.utterances[0].text.split()
        put(tmp_path / "my corpus" / f"{name}.flac", one.path.read_bytes())
        put(tmp_path / "my corpus" / f"{name}.txt", " ".join([first, "1984", *rest]))

    def run(part="", **options):
        corpus = tmp_path / "my corpus" / part
        return phonokern.align(model, corpus, tmp_path / "out", keep=False, **options)

    return run


def listed(folder):
    with (folder / "out" / "check.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_as_excel(folder, rows, delimiter=";"):
    with (folder / "out" / "check.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(rows[0])
        for row in rows:
            cells = row.values()
            writer.writerows([[re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for cell in cells]])


def test_the_list_is_ranked_and_each_row_leads_to_its_audio(align, tmp_path):
    results, rows = align(), listed(tmp_path)
    risks = [float(row["risk"]) for row in rows]
    assert risks == sorted(risks, reverse=True) == [check.risk for check in results.checks]
    assert all(row["reason"] and (tmp_path / "out" / row["file"]).is_file() for row in rows)


def test_aligning_one_file_leaves_the_others_on_the_list(align, tmp_path):
    align()
    before = listed(tmp_path)
    results = align(f"{NAMES[0]}.flac", check_tier=True)
    assert listed(tmp_path) == before and {c.recording for c in results.checks} == {NAMES[0]}


def test_notes_stay_with_their_places_and_outlive_them(align, tmp_path):
    align()
    rows = [row | {"who": ""} for row in listed(tmp_path)]
    for row in rows:
        row |= {"note": "=ask Ana; é", "who": "Bo"} if row["label"] == "1984" else {}
    save_as_excel(tmp_path, rows)
    put(tmp_path / "my corpus" / f"{NAMES[1]}.txt", TEST[1].utterances[0].text)
    for _ in range(2):
        assert not align().problems
        noted = [(row["kind"], row["note"], row["who"]) for row in listed(tmp_path) if row["note"]]
        assert noted == [(kind, "'=ask Ana; é", "Bo") for kind in ("unknown word", "settled")]
    assert not list(tmp_path.glob("out/check.edited*"))


@pytest.mark.parametrize("typed", ["a line of my own\n", '"'])
def test_any_other_change_to_the_list_is_kept_in_a_copy(align, tmp_path, typed):
    align()
    before, path = listed(tmp_path), tmp_path / "out" / "check.csv"
    edited = put(path, path.read_bytes() + typed.encode()).read_bytes()
    assert not align().problems and listed(tmp_path) == before
    assert path.with_name("check.edited.csv").read_bytes() == edited


def test_another_file_of_the_lists_name_is_not_replaced(align, tmp_path):
    put(tmp_path / "out" / "check.csv", "name,paid\nana,yes\n")
    with pytest.raises(FileError, match="will not be overwritten"):
        align()


def test_a_place_corrected_in_the_folder_of_results_leaves_the_list(align, tmp_path):
    results = align()
    place = next(c for c in results.checks if (c.recording, c.label) == (NAMES[1], "1984"))
    path = results.paths[NAMES[1]]
    edited = put(path, path.read_text("utf-8").replace(repr(place.end), f"{place.end:.2f}"))
    before = edited.read_bytes()
    (problem,) = align().problems
    assert "has your corrections" in problem.cause and path.read_bytes() == before
    assert [row["label"] for row in listed(tmp_path)].count("1984") == 1


def test_results_are_still_ours_when_their_names_are_listed_decomposed(align, tmp_path):
    align()
    for path in list(tmp_path.rglob("é*")):
        path.rename(path.with_name(unicodedata.normalize("NFD", path.name)))
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/sub/*")}
    assert not align().problems
    assert {path: path.stat().st_mtime_ns for path in before} == before


@pytest.mark.skipif(not (shutil.which("praat") and shutil.which("xvfb-run")), reason="needs both")
@pytest.mark.parametrize("excel", [False, True])
def test_praat_opens_each_place_and_saves_where_train_looks(align, tmp_path, excel):
    """The dialog gives way to a user who moves a boundary at one place and accepts the other."""
    notes = put_grid(tmp_path / "my corpus" / f"{NAMES[0]}.TextGrid", {"notes": [(0, 1, "mine")]})
    align(user_tiers=False)
    rows = sorted((r for r in listed(tmp_path) if r["label"] == "1984"), key=lambda r: r["file"])
    if excel:
        save_as_excel(tmp_path, rows)
    user = """
        editor: grid
            first = Get start of selection
            last = Get end of selection
        endeditor
        appendFileLine: "seen.txt", first, " ", last
        clicked = 4
        if index (show.title$, "1984") and index (opened$, "sub")
            clicked = 3
        elsif index (show.title$, "1984")
            selectObject: grid
            interval = Get interval at time: 1, (first + last) / 2
            Remove right boundary: 1, interval
            Insert boundary: 1, last + 0.0123456789
            Set interval text: 1, interval, "1984"
            Set interval text: 1, interval + 1, "NEXT"
        endif
        next_place = place + 1
    """.replace("NEXT", TEST[0].utterances[0].text.split()[2])
    script = (tmp_path / "out" / "check.praat").read_text("utf-8")
    script = re.sub(r"beginPause:.*endPause:.*?\n", lambda _: user + "\n", script, flags=re.S)
    path = put(tmp_path / "out" / "run.praat", script + "\nQuit\n")
    command = ["xvfb-run", "-a", "timeout", "15", "praat", "--new-send", path]
    subprocess.run(command, check=True, env=os.environ | {"HOME": str(tmp_path)})

    seen = [float(time) for time in path.with_name("seen.txt").read_text().split()]
    shown = rows if excel else listed(tmp_path)
    assert seen == pytest.approx([float(row[edge]) for row in shown for edge in ("start", "end")])
    moved, accepted = phonokern.read_corpus(tmp_path / "my corpus").recordings
    (time,) = moved.utterances[0].corrections.times
    assert time == pytest.approx(float(rows[0]["end"]) + 0.0123456789)
    assert [tier.name for tier in moved.annotation.tiers] == ["notes"]
    assert notes.with_name(f"{notes.name}.1.bak").is_file()
    times = sorted(accepted.utterances[0].corrections.word_times)
    assert times == pytest.approx([float(rows[1]["start"]), float(rows[1]["end"])], abs=0.001)
    results = align()
    assert not results.problems
    assert [check.recording for check in results.checks if check.label == "1984"] == [NAMES[0]]


def test_a_wrong_word_is_listed_and_its_neighbours_are_not(demo):
    model, flags = phonokern.SpeechModel.load(demo.folder / "synthetic.model"), []
    for one in TEST[:20]:
        words = one.utterances[0].text.split()
        words[1] = "goat" if words[1] != "goat" else "ship"
        results = phonokern.align(model, one.path, text=" ".join(words))
        listed = {check.start for check in results.checks if check.kind == "word"}
        flags.append([row.start in listed for row in results.annotation.tier("words").intervals])
    assert sum(own.pop(1) for own in flags) >= 15 and sum(map(sum, flags)) <= 5


def test_doubts_of_timing_are_listed_for_a_tenth_of_the_words_and_faults_always():
    words = [Check("a", "s", n, n + 1, "word", "w", 1.0) for n in range(100)]
    timing = [w._replace(kind="timing", reason="far", risk=(w.start + 1) / 100) for w in words]
    unknown = words[0]._replace(kind="unknown word", reason="unknown", risk=0.001)
    assert ranked([*words, *timing, unknown]) == [*timing[:-11:-1], unknown]
