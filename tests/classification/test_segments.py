import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.stats import multivariate_t
from tone_corpus import write_tone_corpus

import phonokern
from phonokern.classification import examples as examples_module
from phonokern.classification.encoder_views import EncoderViews
from phonokern.classification.examples import gather_examples
from phonokern.classification.frames import default_warps
from phonokern.classification.label_bigram import UNLABELLED, bigram_ratios, label_posteriors
from phonokern.classification.model import SegmentClassifier
from phonokern.classification.normalisation import Vtln, VtlnSettings, speech_sample
from phonokern.classification.student_t import _DEGREES_OF_FREEDOM, DIRECTIONS, StudentTClassifier
from phonokern.classification.vectors import DEFAULT_LAYOUT, sums_between
from phonokern.corpus.read import read_corpus
from phonokern.formats.audio import audio_info, read_audio
from phonokern.frontend.base import Segment
from phonokern.frontend.cache import FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.transforms import running_sums


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = write_tone_corpus(tmp_path_factory.mktemp("tones"))
    return read_corpus(folder, need="phone_times").recordings


def relabelled(recording, rename):
    (utterance,) = recording.utterances
    phones = tuple(p._replace(label=rename(i, p.label)) for i, p in enumerate(utterance.phones))
    return replace(recording, utterances=(replace(utterance, phones=phones),))


def labels_of(recording):
    return [phone.label for phone in recording.utterances[0].phones]


def probabilities(classifier, recording):
    (utterance,), (warp,) = recording.utterances, classifier.speaker_warps([recording]).values()
    return classifier.classify(recording, utterance, warp)


def predictions(classifier, recording):
    return [classifier.labels[best] for best in probabilities(classifier, recording).argmax(axis=1)]


def test_a_new_speaker_is_labelled_and_the_arrays_give_the_same(recordings):
    classifier = SegmentClassifier.fit(recordings[:9])
    assert predictions(classifier, recordings[-1]) == labels_of(recordings[-1])
    found = probabilities(classifier, recordings[-1])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    restored = SegmentClassifier.from_arrays(classifier.to_arrays())
    np.testing.assert_array_equal(probabilities(restored, recordings[-1]), found)


@pytest.mark.parametrize(
    "name", ["labels", "layout", "projection", "bigram", "vtln.mean", "student_t1.whitenings"]
)
def test_damaged_arrays_are_refused(recordings, name):
    arrays = SegmentClassifier.fit(recordings[:1]).to_arrays()
    with pytest.raises(ValueError):
        SegmentClassifier.from_arrays(arrays | {name: arrays[name][1:]})


def test_with_a_cache_each_utterance_is_analysed_once(recordings, tmp_path, monkeypatch):
    reads, read = [], CepstralFrontEnd.read

    def counted(front_end, segment, **options):
        reads.append(segment.path)
        return read(front_end, segment, **options)

    # An utterance within its recording, so that the speaker's sample and the segments differ.
    inner = [
        replace(one, utterances=(replace(one.utterances[0], start=0.1, end=one.duration - 0.1),))
        for one in recordings[:9]
    ]
    monkeypatch.setattr(CepstralFrontEnd, "read", counted)
    classifier = SegmentClassifier.fit(inner, FeatureCache(tmp_path))
    assert sorted(reads) == sorted(one.path for one in inner)
    assert predictions(classifier, recordings[-1]) == labels_of(recordings[-1])


def test_a_saved_classifier_keeps_settings_that_are_not_the_defaults(recordings, monkeypatch):
    usual = default_warps([16000])
    grid = replace(usual, factors=(0.95, 1.0, 1.05), kept=(12, 8))
    layout = replace(DEFAULT_LAYOUT, views=[["thirds"], ["onset", "offset"]], context=0.02)
    with monkeypatch.context() as patch:
        patch.setattr(examples_module, "default_warps", lambda _: grid)
        patch.setattr(examples_module, "DEFAULT_LAYOUT", layout)
        classifier = SegmentClassifier.fit(recordings[:9])
        expected = probabilities(classifier, recordings[-1])
    restored = SegmentClassifier.from_arrays(classifier.to_arrays())
    assert (restored.vtln.warps, restored.layout) == (grid, layout)
    np.testing.assert_array_equal(probabilities(restored, recordings[-1]), expected)


def test_a_coding_of_the_users_own_is_learned(recordings):
    coding = {"aa": "back r", "iy": '"front" ɹ'}
    coded = [relabelled(r, lambda _, label: coding.get(label, "other")) for r in recordings]
    assert predictions(SegmentClassifier.fit(coded[:9]), coded[-1]) == labels_of(coded[-1])


@pytest.mark.parametrize("count", [2, 3, 18])
def test_labels_seen_once_are_told_apart(recordings, count):
    (utterance,) = relabelled(recordings[0], lambda place, _: str(place)).utterances
    only = replace(recordings[0], utterances=(replace(utterance, phones=utterance.phones[:count]),))
    assert predictions(SegmentClassifier.fit([only]), only) == labels_of(only)


@pytest.mark.parametrize("label", ["", "a"])
def test_fewer_than_two_labels_give_no_classifier(recordings, label):
    assert SegmentClassifier.fit([relabelled(recordings[0], lambda *_: label)]) is None


def test_blanks_in_a_row_are_not_examples_but_a_lone_one_is(recordings):
    partly = relabelled(recordings[0], lambda place, label: "" if place in (0, 2, 5, 6) else label)
    labels = gather_examples([partly], 100).labels
    assert np.flatnonzero(labels == UNLABELLED).tolist() == [5]
    assert len(labels) == 17


def test_the_budget_loses_no_rare_label(recordings):
    rare = relabelled(recordings[3], lambda place, label: "rare" if place == 4 else label)
    examples = gather_examples([*recordings * 20, rare], budget=100)
    assert "rare" in examples.names
    assert (examples.labels != UNLABELLED).sum() == 6 * 50 + 1


def test_section_sums_count_fractions_of_frames():
    sums = running_sums(np.array([[1.0], [3.0], [7.0]]))
    found = sums_between(sums, np.array([[-2, 0.5, 1.5, 1.75, 9]]))
    assert found.ravel().tolist() == [2.5, 2, 0.75, 0.25 * 3 + 7 * 7]


def test_context_equals_the_sum_over_all_sequences():
    rng = np.random.default_rng(0)
    alone, ratios = rng.random((4, 3)), bigram_ratios([rng.integers(-1, 3, 30)], 3)
    expected = np.zeros((4, 3))
    for path in itertools.product(range(3), repeat=4):
        expected[range(4), path] += (
            alone[range(4), path].prod() * ratios[path[:-1], path[1:]].prod()
        )
    np.testing.assert_allclose(label_posteriors(alone, ratios), expected / expected[0].sum())


def test_the_gain_of_a_recording_does_not_matter(recordings, tmp_path):
    classifier, loud = SegmentClassifier.fit(recordings[:9]), recordings[-1]
    samples, rate = soundfile.read(loud.path)
    soundfile.write(tmp_path / "quiet.wav", samples / 4, rate, "FLOAT")
    quiet = replace(loud, path=tmp_path / "quiet.wav")
    found, expected = probabilities(classifier, quiet), probabilities(classifier, loud)
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_shorter_vocal_tract_gets_a_lower_warp(tmp_path):
    folder = Path(phonokern.__file__).parent / "demo_corpus" / "train" / "voice01"
    own = [Segment(path, 0, audio_info(path).seconds) for path in sorted(folder.glob("*.flac"))]
    samples = np.concatenate([read_audio(stretch.path).samples for stretch in own])
    grid, settings, warps = default_warps([16000]), VtlnSettings(), []
    vtln = Vtln.fit([speech_sample(own, grid.front_end, settings)], grid, settings)
    for rate in (15000, 16000, 17000):  # played faster, every formant rises
        soundfile.write(path := tmp_path / f"{rate}.wav", samples, rate)
        sample = speech_sample([Segment(path, 0, len(samples) / rate)], grid.front_end, settings)
        warps.append(vtln.speaker_warp(sample).factor)
    assert warps == pytest.approx([16 / 15, 1, 16 / 17], abs=0.03)


def test_a_cloud_is_students_t():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(200, DIRECTIONS)), np.arange(200) % 2
    clouds = StudentTClassifier.fit(rows + labels[:, None], labels)
    expected = [
        multivariate_t(
            np.linalg.solve(w, centre), np.linalg.inv(w.T @ w), _DEGREES_OF_FREEDOM
        ).logpdf(rows)
        for w, centre in zip(clouds.whitenings.transpose(1, 2, 0), clouds.centres, strict=True)
    ]
    found = np.diff(clouds.scores(rows))[:, 0]
    np.testing.assert_allclose(found, expected[1] - expected[0], atol=1e-3)


def test_the_encoder_lowers_the_errors_on_new_speakers_and_is_stored(shared_data, encoder):
    timit = read_corpus(shared_data / "timit_sample/corpus", need="phone_times").recordings
    seen, new = timit[40:80], [one for one in timit[80:90] if one.path.stem[:2] != "sa"]
    plain, encoded = (SegmentClassifier.fit(seen, encoder=one) for one in (None, encoder))
    restored = SegmentClassifier.from_arrays(encoded.to_arrays())
    np.testing.assert_array_equal(probabilities(restored, new[0]), probabilities(encoded, new[0]))
    errors = [
        sum(np.not_equal(predictions(classifier, one), labels_of(one)).sum() for one in new)
        for classifier in (plain, encoded)
    ]
    assert errors[1] < 0.75 * errors[0]


def test_sections_that_span_the_encoders_windows_have_the_mean_of_their_states(recordings, encoder):
    recording, brief = recordings[1], replace(encoder, window=1.0, context=0.2)
    (utterance,), audio = recording.utterances, Segment(recording.path, 0, recording.duration)
    assert recording.duration > 1.75  # two windows
    views = EncoderViews.fit(brief, [audio])
    long = replace(utterance, phones=(utterance.phones[0]._replace(start=0.4, end=1.4),))
    found = views.vectors(recording, long, np.array([0])).reshape(3, 5, -1)
    states = brief.read(audio).values.reshape(-1, *views.mean.shape) - views.mean
    means = [states[a:b].mean(axis=0) for a, b in itertools.pairwise([18, 20, 35, 55, 70, 72])]
    np.testing.assert_allclose(found, np.einsum("slw,lwd->lsd", means, views.axes), atol=0.01)
