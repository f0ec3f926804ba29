import numpy as np
import pytest
import soundfile
from recordings import annotation, put, put_audio

from phonokern import PhonokernError, read_audio, read_corpus
from phonokern.corpus.segments import segment_of

RATE = 16000
NOISE = np.random.default_rng(0).integers(-3000, 3000, RATE).astype(np.int16)


def test_a_corpus_is_read_for_its_transcripts_by_default(tmp_path):
    put_audio(tmp_path / "a.wav")
    put(tmp_path / "a.txt", "hello")
    assert read_corpus(tmp_path).recordings[0].utterances[0].text == "hello"


def test_samples_in_every_form_are_those_of_their_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", NOISE, RATE)
    audio = read_audio(tmp_path / "a.wav")
    both = np.column_stack([NOISE, NOISE])
    forms = [audio, (NOISE, RATE), (RATE, NOISE), (both, RATE), (both.T, RATE), [audio]]
    forms += [(NOISE.astype(np.int32) << 16, RATE), (audio.samples.tolist(), float(RATE))]
    for form in forms:
        (recording,) = read_corpus(form, need="audio").recordings
        stretch = segment_of(recording)._replace(start=0.25, end=0.5)
        np.testing.assert_array_equal(stretch.read().samples, audio.samples[4000:8000])
        np.testing.assert_array_equal(next(stretch.blocks()).samples, audio.samples[4000:8000])


def test_a_dict_names_recordings_and_speakers_and_may_give_tiers():
    tiers = annotation({"cy": [(0.1, 0.4, "one two")], "di": [(0.5, 0.9, "three four")]})
    corpus = read_corpus({"ana/one": (NOISE, "hello"), "talk": (NOISE, tiers)}, rate=RATE)
    found = [(r.name, u.speaker, u.text) for r in corpus.recordings for u in r.utterances]
    assert found == [
        ("ana/one", "ana", "hello"),
        ("talk", "cy", "one two"),
        ("talk", "di", "three four"),
    ]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (NOISE, {}, "their rate"),
        ((NOISE, 8000), {"rate": RATE}, "two rates"),
        ({"../up": NOISE}, {"rate": RATE}, "cannot name"),
        (None, {"rate": RATE}, "expected samples"),
        (7, {}, "expected a path"),
        ("corpus", {"rate": RATE}, "states its own"),
    ],
)
def test_what_is_no_corpus_is_explained(source, options, message):
    with pytest.raises(PhonokernError, match=message):
        read_corpus(source, need="audio", **options)


@pytest.mark.parametrize("kind", [str, lambda path: path])
def test_a_list_of_files_is_not_taken_for_samples(tmp_path, kind):
    with pytest.raises(PhonokernError, match="a folder or a manifest"):
        read_corpus([kind(tmp_path / "a.wav"), kind(tmp_path / "b.wav")])
