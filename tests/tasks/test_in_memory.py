"""Every function gives for records and arrays what it gives for their files."""

from pathlib import Path

import numpy as np
import pytest
from recordings import annotation, put, put_audio

import phonokern
from phonokern import read_audio, read_labels

CORPUS = Path(phonokern.__file__).parent / "demo_corpus"
AUDIO = CORPUS / "test" / "voice09" / "voice09_01.flac"
GRID = AUDIO.with_suffix(".TextGrid")
SOURCES = {
    "record": lambda: (read_audio(AUDIO), {}),
    "array": lambda: (read_audio(AUDIO).samples, {"rate": 16000}),
}


@pytest.fixture(scope="module")
def model(demo):
    return phonokern.SpeechModel.load(demo.folder / "synthetic.model")


def lone(found):
    (value,) = found.values()
    return value


@pytest.mark.parametrize("form", SOURCES)
def test_samples_are_recognised_and_classified_as_their_file_is(model, form, tmp_path):
    samples, rate = SOURCES[form]()
    heard = phonokern.recognize(model, samples, tmp_path, **rate)
    assert lone(heard.annotations) == lone(phonokern.recognize(model, AUDIO).annotations)
    assert read_labels(lone(heard.paths)).tier("words").intervals
    found = phonokern.classify(model, samples, text=read_labels(GRID), **rate)
    expected = phonokern.classify(model, AUDIO)
    np.testing.assert_array_equal(lone(found.probabilities), lone(expected.probabilities))
    report = phonokern.check(samples, model=model, text="zzz", **rate)
    assert (report.recordings, [word.name for word in report.unknown_words]) == (1, ["zzz"])


def test_results_in_memory_score_as_their_files_do(model, tmp_path):
    aligned = phonokern.align(model, AUDIO, tmp_path)
    expected = phonokern.score(AUDIO, tmp_path).overall
    assert phonokern.score(AUDIO, aligned).overall == expected
    assert phonokern.score(read_labels(GRID), aligned.annotation).overall == expected


def test_speakers_are_enrolled_and_identified_from_arrays(tmp_path):
    paths = sorted((CORPUS / "train").glob("voice0[12]/*_0[1-5].flac"))
    samples = {f"{path.parent.name}/{path.stem}": read_audio(path) for path in paths}
    assert phonokern.enroll(samples, tmp_path / "m").enrolled == ("voice01", "voice02")
    array = read_audio(paths[-1]).samples
    (answer,) = phonokern.identify(tmp_path / "m", array, rate=16000).answers
    assert answer[1:] == phonokern.identify(tmp_path / "m", paths[-1]).answers[0][1:]


@pytest.mark.parametrize("form", SOURCES)
def test_features_in_memory_are_those_of_the_file(form, tmp_path):
    samples, rate = SOURCES[form]()
    found = phonokern.features(samples, normalise=True, **rate)
    stored = np.load(lone(phonokern.features(AUDIO, tmp_path, normalise=True).written))
    np.testing.assert_array_equal(lone(found.features), stored["features"])
    np.testing.assert_array_equal(lone(found.times), stored["times"])
    assert not found.written


def test_kaldi_features_go_by_the_directorys_own_identifiers(tmp_path):
    put_audio(tmp_path / "s1" / "one.wav", 2)
    put(tmp_path / "wav.scp", "r s1/one.wav\n")
    put(tmp_path / "segments", "s1-b r 0 0.5\ns1-a r 1 2\n")
    found = phonokern.features(tmp_path, tmp_path / "out", format="kaldi")
    lines = (tmp_path / "out" / "feats.scp").read_text().splitlines()
    assert [line.split()[0] for line in lines] == ["s1-a", "s1-b"]
    for key, place in (line.split(None, 1) for line in lines):
        path, _, offset = place.rpartition(":")
        frames = found.features[key]
        stored = np.fromfile(path, "<f4", frames.size, offset=int(offset) + 15)
        np.testing.assert_array_equal(stored, frames.ravel())
    assert found.times["s1-a"][0] == pytest.approx(1.0125, abs=0.001)


@pytest.mark.parametrize("format", ["textgrid", "eaf", "htk"])
def test_labels_in_memory_convert_as_their_file_does(format, tmp_path):
    labels = annotation({"words": [(0.1, 0.5, "é")], "phones": [(0.1, 0.5, "e")]})
    (path,) = phonokern.convert(labels, tmp_path / "a.TextGrid").written
    (expected,) = phonokern.convert(path, tmp_path / "out", format).written
    assert phonokern.convert(labels, format=format).text == expected.read_text("utf-8")
    assert lone(phonokern.convert(path, format=format).contents) == expected.read_bytes()


def test_records_are_inspected_and_give_a_language_model():
    assert phonokern.inspect(read_labels(GRID)).content == phonokern.inspect(GRID).content
    assert phonokern.inspect(read_audio(AUDIO)).content == phonokern.inspect(AUDIO).content
    model = phonokern.lm({"one": "a b", "two": "b c"}).model
    assert {"a", "b", "c"} <= set(model.vocabulary)
    assert phonokern.inspect(model, sentences=["a b"]).content["log10"]["a b"] < 0
