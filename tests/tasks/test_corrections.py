"""The loop of aligning, correcting, training and aligning again, on synthetic speech."""

import logging
import os
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from recordings import put, put_grid

import phonokern
from phonokern.corpus.corrections import corrections_of, times_of
from phonokern.corpus.words import is_silence
from phonokern.formats.labels import label_format
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.textgrid import dump_textgrid
from phonokern.tasks.demo import CORPUS
from phonokern.tasks.train import _identity

TEST = phonokern.read_corpus(CORPUS / "test").recordings
ONE = TEST[1]
TEXT = ONE.utterances[0].text
needs_praat = pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")


@pytest.fixture(scope="module")
def model(demo):
    return phonokern.SpeechModel.load(demo.folder / "synthetic.model")


@pytest.fixture
def corpus(tmp_path):
    put(tmp_path / "corpus" / "a.flac", ONE.path.read_bytes())
    return put(tmp_path / "corpus" / "a.txt", TEXT).parent


@pytest.fixture
def grid(model, corpus):
    """A result that has been copied beside its audio."""
    path = phonokern.align(model, corpus, corpus.parent / "out", check_tier=True).paths["a"]
    return put(corpus / path.name, path.read_bytes())


def spoken(recording, tier):
    return [row for row in getattr(recording.utterances[0], tier) if not is_silence(row.label)]


def rows_of(path, tier):
    return list(phonokern.read_labels(path).tier(tier).intervals)


def edit(path, **tiers):
    """Replace or add tiers."""
    labels = phonokern.read_labels(path)
    kept = {tier.name: tier for tier in labels.tiers}
    kept |= {name: Tier(name, tuple(rows)) for name, rows in tiers.items()}
    put(path, dump_textgrid(replace(labels, tiers=tuple(kept.values())), ""))


def move(path, old, new, tiers=("words", "phones")):
    def moved(row):
        return Interval(*(new if time == old else time for time in row[:2]), row.label)

    edit(path, **{name: list(map(moved, rows_of(path, name))) for name in tiers})
    return new


def users_times(corpus):
    (recording,) = phonokern.read_corpus(corpus).recordings
    return {time for one in recording.utterances for time in corrections_of(recording, one).times}


def learned(model, corpus):
    updated = phonokern.train(corpus, start_from=model).model
    return updated.aligner.corrections - model.aligner.corrections


def aligned(model, corpus, **options):
    result = phonokern.align(model, corpus, **options).annotation
    words, phones = (list(result.tier(name).intervals) for name in ("words", "phones"))
    for rows in (words, phones):
        assert all(row.start < row.end for row in rows)
        assert all(row.end <= after.start for row, after in pairwise(rows))
    return words, phones


def labels(rows):
    return [row.label for row in rows]


def with_praat(command):
    def save(path):
        script = put(path.with_suffix(".praat"), f'Read from file: "{path}"\n{command}: "{path}"\n')
        subprocess.run(["praat", "--run", script], check=True)
        return path

    return pytest.param(save, id=command, marks=needs_praat)


def with_praatio(path):
    textgrid = pytest.importorskip("praatio.textgrid")
    textgrid.openTextgrid(str(path), False).save(str(path), "short_textgrid", True)


def converted(suffix):
    def save(path):
        phonokern.convert(path, path.with_suffix(suffix))
        path.unlink()

    return pytest.param(save, id=suffix)


def renamed(path):
    for old in list(path.parent.iterdir()):
        old.rename(old.with_stem("other"))


SAVERS = [
    with_praat("Save as text file"),
    with_praat("Save as short text file"),
    with_praat("Save as chronological text file"),
    with_praatio,
    converted(".eaf"),
    converted(".ctm"),
    converted(".lab"),
    renamed,
]


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize("moves", [0, 1])
def test_only_what_was_moved_is_a_correction_whatever_saved_the_file(grid, save, moves):
    old = rows_of(grid, "words")[2].start
    expected = [move(grid, old, round(old + 0.02, 3)) for _ in range(moves)]
    save(grid)
    assert sorted(users_times(grid.parent)) == pytest.approx(expected, abs=1e-6)


def test_every_move_in_elan_is_found(model, corpus):
    path = phonokern.align(model, corpus, corpus, format="eaf").paths["a"]
    document, moved = ElementTree.parse(path), set()
    slots = list(document.iter("TIME_SLOT"))
    times = sorted({int(slot.get("TIME_VALUE")) for slot in slots})
    for slot in slots:
        if (time := int(slot.get("TIME_VALUE"))) in times[::2]:
            slot.set("TIME_VALUE", str(time + 3))
            moved.add((time + 3) / 1000)
    document.write(path, "utf-8")
    assert len(moved) > 8 and users_times(corpus) == moved


def test_a_word_boundary_moved_onto_a_phone_boundary_is_a_correction(grid):
    words, starts = rows_of(grid, "words"), [row.start for row in rows_of(grid, "phones")]
    old = next(word.start for word in words[1:] if len(word.label) > 2)
    time = move(grid, old, starts[starts.index(old) + 1], ["words"])
    assert users_times(grid.parent) == {time}


def test_a_result_whose_times_were_rounded_certifies_nothing(grid, caplog):
    for time in times_of(rows_of(grid, "phones")):
        move(grid, time, round(time, 3))
    assert not users_times(grid.parent) and "rounded times" in caplog.text


def test_a_result_of_the_released_version_is_known_by_its_look(corpus, caplog):
    random = np.random.default_rng(0)
    phones = spoken(ONE, "phones")
    ours = {time: round(time + random.normal(0, 0.002), 6) for time in sorted(times_of(phones))}
    ours[phones[4].start] = clicked = phones[4].start + 0.00123456789012
    tiers = {
        name: [(ours[row.start], ours[row.end], row.label) for row in spoken(ONE, name)]
        for name in ("words", "phones")
    }
    put_grid(corpus / "a.TextGrid", tiers, ONE.duration)
    assert users_times(corpus) == {clicked} and "0.1.0" in caplog.text


def test_training_counts_each_correction_once(model, grid, caplog):
    caplog.set_level(logging.INFO)
    assert learned(model, grid.parent) == 0
    first, second = (rows_of(grid, "phones")[n].start for n in (3, 6))
    move(grid, first, first + 0.012)
    updated = phonokern.train(grid.parent, start_from=model).model
    assert "Learned from 1 more corrected boundaries" in caplog.text
    move(grid, second, second - 0.012)
    renamed(grid)
    assert learned(updated, grid.parent) == 1


def test_a_checked_stretch_counts_whole(model, grid):
    words, phones = rows_of(grid, "words"), rows_of(grid, "phones")
    edit(grid, checked=[Interval(words[1].start, words[2].end, "ok")])
    inside = {time for time in times_of(phones) if words[1].start <= time <= words[2].end}
    assert users_times(grid.parent) == inside and learned(model, grid.parent) == len(inside)
    edit(grid, checked=[Interval(0, ONE.duration, "all")])
    assert learned(model, grid.parent) == len(times_of(phones))


@pytest.mark.parametrize("tiers", [("words", "phones"), ("words",), ("phones",)])
def test_a_word_boundary_stays_whichever_tier_it_was_moved_on(model, grid, tiers):
    before = rows_of(grid, "words"), rows_of(grid, "phones")
    time = move(grid, before[0][2].start, before[0][2].start + 0.0234567890123, tiers)
    words, phones = aligned(model, grid.parent)
    assert words[2].start == time and times_of(words) <= times_of(phones)
    assert (labels(words), labels(phones)) == tuple(map(labels, before))
    assert (
        np.median(np.abs(np.subtract([p[:2] for p in phones], [p[:2] for p in before[1]]))) < 0.005
    )


def test_the_other_boundaries_make_way_for_a_distant_correction(model, grid):
    words = rows_of(grid, "words")
    middle = (words[2].start + words[3].end) / 2 + 0.1
    edit(grid, words=[words[0], words[1]._replace(end=middle), *words[6:]], phones=[])  # unfinished
    found, _ = aligned(model, grid.parent)
    assert found[1].end == middle <= found[2].start and labels(found) == labels(words)


def test_corrections_survive_many_rounds_and_leave_the_list(model, grid):
    corpus, out, phones = grid.parent, grid.parent.parent / "out", rows_of(grid, "phones")
    inner = next(row for row in phones if row.start not in times_of(rows_of(grid, "words")))
    phones[-2] = phones[-2]._replace(label="ʘ")
    edit(grid, phones=phones, notes=[Interval(0.1, 0.2, "mine")])
    time = move(grid, inner.start, inner.start + 0.0111111111111)
    for _ in range(2):
        put(out / grid.name, grid.read_bytes())
        results = phonokern.align(model, corpus, out)
        assert not results.problems and time not in {check.start for check in results.checks}
        put(grid, results.paths["a"].read_bytes())
        names = [tier.name for tier in phonokern.read_labels(grid).tiers]
        assert names == ["words", "phones", "notes"] and users_times(corpus) == {time}
        assert labels(rows_of(grid, "phones")) == labels(phones)
    assert time not in times_of(aligned(model, corpus, afresh=True)[1])


@pytest.mark.parametrize("names", [("words", "phones"), ("words",), ("phones",)])
def test_tiers_made_by_hand_are_learned_whole_and_kept(model, corpus, names):
    tiers = {
        name: [(row.start + 0.017, row.end + 0.017, row.label) for row in spoken(ONE, name)]
        for name in ("words", "phones")
    }
    put_grid(corpus / "a.TextGrid", {name: tiers[name] for name in names}, ONE.duration)
    assert learned(model, corpus) == len(times_of(tiers[names[-1]]))
    result = phonokern.read_labels(phonokern.align(model, corpus, corpus / "out").paths["a"])
    assert [tier.name for tier in result.tiers] == ["words", "phones"]
    for name in {"words", *names}:
        assert [row[:3] for row in result.tier(name).intervals] == tiers[name]


def test_a_few_phones_marked_by_hand_get_the_rest_around_them(model, corpus):
    phones = spoken(ONE, "phones")
    marked = [(row.start + 0.004, row.end - 0.004, row.label) for row in phones[1::4]]
    put_grid(corpus / "a.TextGrid", {"phones": marked}, ONE.duration)
    words, found = aligned(model, corpus)
    assert labels(found) == labels(phones) and labels(words) == TEXT.split()
    assert [row[:3] for row in found[1::4]] == marked


def test_word_times_alone_teach_a_habit(model, tmp_path):
    for one in TEST[:20]:
        put(tmp_path / one.path.name, one.path.read_bytes())
        late = [(row.start + 0.015, row.end + 0.015, row.label) for row in spoken(one, "words")]
        put_grid(tmp_path / f"{one.path.stem}.TextGrid", {"words": late}, one.duration)
    updated = phonokern.train(tmp_path, start_from=model).model
    found = [row.start for one in TEST[20:] for row in aligned(updated, one, afresh=True)[0]]
    truth = [row.start for one in TEST[20:] for row in spoken(one, "words")]
    assert 0.005 < np.median(np.subtract(found, truth)) < 0.018


@pytest.mark.parametrize("change", ["replace", "delete", "insert"])
def test_a_word_corrected_on_the_tier_wins_and_goes_on_winning(model, grid, caplog, change):
    words = rows_of(grid, "words")
    middle = (words[1].start + words[1].end) / 2
    words[1:2] = {
        "replace": [words[1]._replace(label="goat")],
        "delete": [],
        "insert": [words[1]._replace(end=middle), words[1]._replace(start=middle, label="goat")],
    }[change]
    edit(grid, words=words)
    for _ in range(2):
        caplog.clear()
        path = phonokern.align(model, grid.parent, grid.parent.parent / "again").paths["a"]
        assert labels(rows_of(path, "words")) == labels(words)
        assert "a.txt has" in caplog.text and "the words tier is used" in caplog.text
        put(grid, path.read_bytes())


def test_a_transcript_that_was_corrected_wins_over_a_later_copy_of_the_result(model, grid, caplog):
    said = TEXT.split()
    said[1] = "goat"
    os.utime(put(grid.with_suffix(".txt"), " ".join(said)), (0, 0))
    assert labels(aligned(model, grid.parent)[0]) == said
    assert "goat" in caplog.text and "the transcript is used" in caplog.text


@pytest.mark.parametrize(
    "rounds",
    [
        [("transcript", "add", -1)],
        [("tier", "delete", -1)],
        [("tier", "change", 0), ("transcript", "change", -1)],
        [("tier", "move", 1), ("transcript", "change", 1)],
        [("tier", "move", -1), ("transcript", "change", -1)],
        [("tier", "move", -1), ("transcript", "delete", -1)],
        [("tier", "move", -1), ("tier", "delete", -1)],
    ],
    ids=str,
)
def test_words_follow_whichever_tier_of_one_file_was_changed(model, corpus, caplog, rounds):
    def align_and_copy():
        put(grid, phonokern.align(model, corpus, corpus.parent / "out").paths["a"].read_bytes())
        assert labels(rows_of(grid, "words")) == said

    def changed(words, how, place):
        words, word = list(words), words[place]
        goat = word._replace(label="goat") if isinstance(word, Interval) else "goat"
        place %= len(words)
        words[place : place + 1] = {"add": [word, goat], "change": [goat], "delete": []}[how]
        return words

    (corpus / "a.txt").unlink()
    grid = put_grid(corpus / "a.TextGrid", {"ann": [(0, ONE.duration, TEXT)]}, ONE.duration)
    said = typed = TEXT.split()
    align_and_copy()
    for where, how, place in rounds:
        rows = rows_of(grid, "words")
        if how == "move":
            move(grid, rows[place].start, rows[place].start + 0.0123)
        elif where == "tier":
            said = changed(said, how, place)
            edit(grid, words=changed(rows, how, place))
        else:
            said, typed = changed(said, how, place), changed(typed, how, place)
            edit(grid, ann=[Interval(0, ONE.duration, " ".join(typed))])
        align_and_copy()
    align_and_copy()
    assert "where its transcript has" in caplog.text


def test_one_correction_in_a_long_recording_stays_and_is_the_only_one(model, tmp_path):
    corpus = put(
        tmp_path / "in" / "a.txt", " ".join(r.utterances[0].text for r in TEST[:24])
    ).parent
    wave = np.concatenate([phonokern.read_audio(one.path).samples for one in TEST[:24]])
    soundfile.write(corpus / "a.wav", wave, 16000)
    grid = phonokern.align(model, corpus, corpus).paths["a"]
    before = rows_of(grid, "words")
    times = {move(grid, before[n].start, before[n].start + 0.0123) for n in (8, 9)}
    words, _ = aligned(model, corpus)
    assert times <= times_of(words) and learned(model, corpus) == 2
    shifts = np.subtract([row[:2] for row in words], [row[:2] for row in before])
    assert np.mean(np.abs(shifts) < 0.02) > 0.95


def test_the_users_tiers_can_be_left_out(model, corpus):
    put_grid(corpus / "a.TextGrid", {"notes": [(0.1, 0.2, "mine")]}, ONE.duration)
    for user_tiers, expected in ((True, 3), (False, 2)):
        results = phonokern.align(model, corpus, corpus / "out", user_tiers=user_tiers, keep=False)
        assert len(phonokern.read_labels(results.paths["a"]).tiers) == expected


def test_a_draft_with_a_corrected_word_fixes_no_times(model, corpus):
    (corpus / "a.txt").unlink()
    grid = phonokern.recognize(model, corpus, corpus).paths["a"]
    first, *rest = rows_of(grid, "words")
    edit(grid, words=[first._replace(label="goat"), *rest])
    assert not users_times(corpus) and aligned(model, corpus)[0][0].label == "goat"


def test_phones_typed_for_an_unknown_word_join_the_dictionary(model, corpus):
    first, _, *rest = TEXT.split()
    put(corpus / "a.txt", " ".join([first, "1984", *rest, "1985"]))
    grid = phonokern.align(model, corpus, corpus).paths["a"]
    phones = rows_of(grid, "phones")
    start, end, *_ = phones[place := labels(phones).index("spn")]
    middle = (start + end) / 2
    phones[place : place + 1] = Interval(start, middle, "n"), Interval(middle, end, "ə")
    edit(grid, phones=phones)
    lexicon = phonokern.train(corpus, start_from=model).model.lexicon
    assert [way.phones for way in lexicon["1984"]] == [("n", "ə")] and "1985" not in lexicon


def test_any_mixture_of_edits_leaves_ordered_tiers_with_just_the_users_times(model, grid, caplog):
    original, random = grid.read_bytes(), np.random.default_rng(0)
    for _ in range(30):
        caplog.clear()
        put(grid, original)
        for name in random.choice(["words", "phones"], 4):
            rows = rows_of(grid, name)
            place, action = random.integers(1, len(rows)), random.integers(4)
            before, row = rows[place - 1 : place + 1]
            time = random.uniform(before.start + 0.002, row.end - 0.002)
            rows[place - 1 : place + 1] = [
                [before._replace(end=time), row._replace(start=time)],
                [before._replace(end=row.end)],
                [before, row._replace(label="ə" if name == "phones" else "goat")],
                [
                    before._replace(end=min(time, before.end)),
                    row._replace(start=max(time, row.start)),
                ],
            ][action]
            edit(grid, **{name: rows})
        result = phonokern.align(model, grid.parent).annotation
        found = times_of([row for tier in result.tiers for row in tier.intervals])
        for tier in result.tiers:
            assert all(row.start < row.end for row in tier.intervals)
            assert all(row.end <= after.start for row, after in pairwise(tier.intervals))
        expected = users_times(grid.parent)
        assert expected <= found or "could not be kept" in caplog.text  # the two tiers can clash
        put(grid, dump_textgrid(result, ""))
        assert users_times(grid.parent) == expected & found


def test_training_resumes_whatever_the_audios_dates_but_not_after_it_changes(corpus):
    def identity():
        return _identity(phonokern.read_corpus(corpus))

    before, audio = identity(), corpus / "a.flac"
    audio.chmod(0o600)
    assert identity() == before
    dates, samples = audio.stat(), phonokern.read_audio(audio).samples
    soundfile.write(audio, -samples, 16000)
    os.utime(audio, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert identity() != before


@pytest.mark.parametrize("speakers", [("Ana",), ("Ana", "Bo")])
@pytest.mark.parametrize("retyped_in", [None, ".eaf", ".TextGrid"])
def test_a_result_beside_an_elan_transcript_does_not_hide_it(
    model, tmp_path, caplog, speakers, retyped_in
):
    samples, rate = soundfile.read(ONE.path)
    corpus, length = tmp_path / "corpus", ONE.duration
    corpus.mkdir()
    soundfile.write(corpus / "a.wav", np.tile(samples, len(speakers)), rate)
    tiers = []
    for n, speaker in enumerate(speakers):
        row = Interval(round(n * length + 0.01, 2), round((n + 1) * length - 0.01, 2), TEXT)
        tiers += [
            Tier(f"line {n}", (row,), participant=speaker),
            Tier(f"Italian {n}", (row._replace(label="una frase lunga"),), parent=f"line {n}"),
        ]
    transcript = Annotation(tuple(tiers), len(speakers) * length)
    document = put(corpus / "a.eaf", label_format("eaf").dump(transcript, "a"))
    result = phonokern.align(model, corpus, tmp_path / "out").paths["a"]
    grid = put(corpus / result.name, result.read_bytes())
    names = [tier.name for tier in phonokern.read_labels(grid).tiers[:2]]
    old = rows_of(grid, names[0])[-1].start
    moved = move(grid, old, old + 0.0123456789012, names)
    said = " ".join(["goat", *TEXT.split()[1:]]) if retyped_in else TEXT
    if retyped_in:
        path = document.with_suffix(retyped_in)
        put(path, path.read_text("utf-8").replace(TEXT, said))

    with caplog.at_level(logging.WARNING):
        again = phonokern.align(model, corpus)
    assert again.recordings["a"].speakers == speakers and users_times(corpus) == {moved}
    assert [tier.name for tier in again.annotation.tiers[:2]] == names
    found = " ".join(labels(again.annotation.tier(names[0]).intervals))
    assert found == (said if retyped_in == ".eaf" else TEXT)
    assert ("differs from that in" in caplog.text) == bool(retyped_in)


def test_a_label_track_that_was_retyped_wins_over_its_copy_in_a_result(model, corpus, tmp_path):
    track = put(corpus / "a.txt", f"0.01\t{ONE.duration - 0.01:.2f}\t{TEXT}\n")
    result = phonokern.align(model, corpus, tmp_path / "out").paths["a"]
    old = rows_of(result, "words")[-1].start
    move(put(corpus / result.name, result.read_bytes()), old, old + 0.0123456789012)
    put(track, track.read_text().replace(TEXT.split()[0], "goat", 1))
    assert labels(aligned(model, corpus)[0]) == ["goat", *TEXT.split()[1:]]


def test_corrections_in_elan_that_a_textgrid_hides_are_named(grid, caplog):
    labels = phonokern.read_labels(grid)
    put(grid.with_suffix(".eaf"), label_format("eaf").dump(labels, "a"))
    phonokern.read_corpus(grid.parent)
    assert "differs" not in caplog.text
    old = labels.tier("words").intervals[1].end
    move(grid, old, old + 0.01, ["words"])
    phonokern.read_corpus(grid.parent)
    assert "a.eaf: the tier 'words' differs from that in a.TextGrid" in caplog.text
