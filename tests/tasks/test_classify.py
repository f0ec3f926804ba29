import csv
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from recordings import put_grid
from tone_corpus import write_tone_corpus

from phonokern import classify, read_corpus, read_labels, recognize, train
from phonokern.cli.commands.classify import command


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    train(write_tone_corpus(folder / "corpus"), folder / "model", acoustic="sme", encoder="none")
    return folder / "model"


@pytest.fixture
def corpus(tmp_path):
    return write_tone_corpus(tmp_path / "corpus", speakers=1, seed=1)


def said(corpus):
    recordings = read_corpus(corpus, need="phone_times").recordings
    return [phone.label for one in recordings for phone in one.utterances[0].phones]


def with_wrong_labels(corpus):
    copy = shutil.copytree(corpus, corpus.with_name("wrong"))
    for path in copy.glob("*/*.phn"):
        times = [line.rsplit(maxsplit=1)[0] for line in path.read_text().splitlines()]
        path.write_text("".join(f"{pair} {('s', 'h#', 'x')[len(pair) % 3]}\n" for pair in times))
        path.with_suffix(".txt").write_text("nothing of the kind")
    return copy


@pytest.mark.parametrize(("acoustic", "pause"), [(None, "h#"), ("sme", ""), ("kernel", "")])
def test_a_new_speakers_segments_get_their_labels(model, corpus, acoustic, pause):
    if acoustic == "kernel":  # its time steps are longer than frames
        model = train(model.with_name("corpus"), encoder="none").model
    found = classify(model, corpus, acoustic=acoustic)
    expected = [label.replace("h#", pause) for label in said(corpus)]
    assert np.mean(np.array([one.label for one in found.segments]) == expected) > 0.9
    for probabilities in found.probabilities.values():
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("acoustic", [None, "sme"])
def test_classify_gives_the_same_whatever_labels_the_corpus_holds(model, corpus, acoustic):
    right, wrong = (
        classify(model, one, acoustic=acoustic) for one in (corpus, with_wrong_labels(corpus))
    )
    assert right.segments == wrong.segments
    np.testing.assert_equal(right.probabilities, wrong.probabilities)


@pytest.mark.parametrize("sme", [{}, {"preset": "thesis"}, {"virtual": True, "feedback": True}])
def test_recognize_gives_the_same_whatever_labels_the_corpus_holds(model, corpus, sme):
    if sme:
        model = train(model.with_name("corpus"), acoustic="sme", encoder="none", sme=sme).model
    right, wrong = (
        recognize(model, one, phones=True).annotations
        for one in (corpus, with_wrong_labels(corpus))
    )
    assert right == wrong
    heard = {row.label for one in right.values() for row in one.tiers[0].intervals}
    assert len(heard) >= 4


def test_the_command_fills_blank_intervals_and_lists_what_it_left_out(model, corpus, tmp_path):
    expected = said(corpus)[:18]
    phones = read_corpus(corpus, need="phone_times").recordings[0].utterances[0].phones
    (corpus / "speaker0/sx0.phn").unlink()
    blanks = [(phone.start, phone.end, "") for phone in phones]
    put_grid(corpus / "speaker0/sx0.TextGrid", {"phones": blanks}, phones[-1].end)
    (corpus / "speaker0/sx1.wav").write_text("no audio")
    result = CliRunner().invoke(command, [str(model), str(corpus), str(tmp_path / "out")])
    assert result.exit_code == 1 and "sx1.wav" in result.output
    tier = read_labels(tmp_path / "out/speaker0/sx0.TextGrid").tiers[0]
    assert [row.label for row in tier.intervals] == expected
    rows = list(csv.DictReader((tmp_path / "out/segments.csv").read_text("utf-8-sig").splitlines()))
    assert [row["label"] for row in rows[:18]] == expected
    assert all(float(row["probability"]) >= float(row["runner_up_probability"]) for row in rows)


def test_a_coding_of_a_few_intervals_is_applied_to_the_rest(tmp_path):
    coding, folder = {"ix": "tap", "iy": "trill"}, write_tone_corpus(tmp_path / "a", speakers=2)
    for recording in read_corpus(folder, need="phone_times").recordings:
        phones = recording.utterances[0].phones
        rows = [(p.start, p.end, coding[p.label]) for p in phones if p.label in coding]
        recording.path.with_suffix(".phn").unlink()
        put_grid(recording.path.with_suffix(".TextGrid"), {"phones": rows}, recording.duration)
    model = train(folder / "speaker0", acoustic="gmm", encoder="none").model
    found = classify(model, folder / "speaker1").segments
    assert [one.label for one in found] == said(folder / "speaker1")


def test_gaps_between_labels_stay_blank_whatever_they_hold(model, corpus):
    recording = read_corpus(corpus, need="phone_times").recordings[0]
    tokens = recording.utterances[0].phones[1:-1:3]
    recording.path.with_suffix(".phn").unlink()
    rows = [(*phone[:2], "?") for phone in tokens]
    put_grid(recording.path.with_suffix(".TextGrid"), {"phones": rows}, recording.duration)
    (annotation,) = classify(model, recording.path).annotations.values()
    assert [row[:2] for row in annotation.tier("phones").intervals] == [row[:2] for row in rows]
