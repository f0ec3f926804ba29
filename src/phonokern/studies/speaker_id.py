"""Speaker identification from single frames: polynomial SVMs beside Gaussian models."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.mixture import GaussianMixture

from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log, track
from phonokern.core.types import Array
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import MfccSettings, mfcc, resample
from phonokern.frontend.transforms import add_deltas
from phonokern.speakers.features import SpeakerSettings
from phonokern.speakers.model import EnrolledVoice, SpeakerModel
from phonokern.studies.findings import Findings, Scoreboard
from phonokern.studies.fitting import standardised
from phonokern.studies.plots import comparison
from phonokern.svm import SVC

RATE = 16000
ENROLMENT_SECONDS, TRIAL_RECORDINGS = 10, 10
DEGREES = (2, 3, 4, 5)

_CEPSTRA = MfccSettings(filters=40, coefficients=20)
_VOICE = SpeakerSettings.default(RATE)
_UBM_GAUSSIANS, _RELEVANCE = 64, 16
_ENROL_STRIDE, _TRIAL_STRIDE = 2, 4  # of the frames that exact SVMs get; neighbours overlap

System = Callable[[Sequence[Array], Sequence[Array]], Array]  # (enrolments, trials) -> speakers


class SpeakerTrials(NamedTuple):
    """One speaker's audio for the experiment, at 16 kHz.

    Attributes
    ----------
    enrolment : Audio
        The first ten seconds.
    trials : list of Audio
        Pieces of one second from the last ten other recordings.
    """

    enrolment: Audio
    trials: list[Audio]


def run(data: Path, size: int) -> Findings:
    """Identify speakers from one second of audio, with SVMs and with Gaussian models.

    Parameters
    ----------
    data : Path
        A corpus of two or more speakers. It needs no transcripts.
    size : int
        Roughly the greatest number of frames that an SVM is trained on.

    Returns
    -------
    Findings
        Each system's accuracy.
    """
    speakers = list(protocol(data).values())
    enrolments = [speaker.enrolment for speaker in speakers]
    trials = [trial for speaker in speakers for trial in speaker.trials]
    test_labels = np.repeat(np.arange(len(speakers)), [len(speaker.trials) for speaker in speakers])
    board = Scoreboard()
    board.add_fold(test_labels, test_labels)

    mfcc_features, voice_features = (
        [list(parallel_map(features, audio)) for audio in (enrolments, trials)]
        for features in (cepstra, _VOICE.frames)
    )
    systems: dict[str, tuple[System, list[list[Array]]]] = {
        "one full Gaussian a speaker": (_gaussians, mfcc_features),
        "GMM-UBM": (gmm_ubm, mfcc_features),
    }
    for scheme, multi_class in (("pairwise", "ovo"), ("one-vs-rest", "ovr")):
        for degree in DEGREES:
            machine = SVC(kernel="poly", degree=degree, coef0=1, multi_class=multi_class)
            systems[f"degree {degree}, {scheme}"] = (
                partial(_frame_svm, machine, size),
                mfcc_features,
            )
    systems["GMM-UBM, voice features"] = gmm_ubm, voice_features
    systems["RBF, pairwise, voice features"] = partial(_frame_svm, SVC(C=3), size), voice_features
    for name, (system, frames) in track(systems.items(), "Identifying speakers", len(systems)):
        board.add_predictions(name, system(*frames))
    model = SpeakerModel.fit(
        {
            f"{n:09}": EnrolledVoice.from_audio(own, _VOICE, verified=False)
            for n, own in enumerate(enrolments)
        },
        _VOICE,
    )
    predictions = [model.probabilities(f, 0).argmax() if len(f) else -1 for f in voice_features[1]]
    board.add_predictions("SVMs of phonokern speakers, voice features", np.array(predictions))

    note = (
        f"{len(speakers)} speakers, each enrolled on their first {ENROLMENT_SECONDS} s; "
        f"{len(trials):,} trials of 1 s from their last {TRIAL_RECORDINGS} other recordings, and "
        "no strangers. Frames are 20 MFCCs with deltas, or the voice features of `phonokern "
        "speakers`. Where each speaker has a microphone of their own, every system is flattered."
    )
    return Findings(
        board.against_first("system"), comparison("Speaker identification", board), note
    )


def protocol(data: Path) -> dict[str, SpeakerTrials]:
    """Cut each speaker's audio into an enrolment and trials.

    Parameters
    ----------
    data : Path
        A corpus of two or more speakers.

    Returns
    -------
    dict[str, SpeakerTrials]
        By speaker. Those with too little audio are left out, with a warning.

    Raises
    ------
    FileError
        If fewer than two speakers remain.
    """
    by_speaker = defaultdict(list)
    for recording in read_corpus(data, need="audio").recordings:
        for utterance in recording.utterances:
            by_speaker[utterance.speaker].append((recording, utterance))
    material = parallel_map(_speaker_trials, list(by_speaker.values()), title="Reading audio")
    usable = {name: own for name, own in zip(by_speaker, material, strict=True) if own.trials}
    if len(usable) < 2:
        cause = f"needs two speakers or more, each with recordings beyond {ENROLMENT_SECONDS} s"
        raise FileError(data, cause)
    if len(usable) < len(by_speaker):
        log.warning(
            f"{len(by_speaker) - len(usable)} speaker(s) with too little audio are left out"
        )
    return usable


def cepstra(audio: Audio) -> Array:
    """Compute the baselines' features.

    Parameters
    ----------
    audio : Audio
        A segment of speech.

    Returns
    -------
    ndarray of shape (n_frames, 40)
        20 MFCCs and their deltas, not normalised.
    """
    return add_deltas(mfcc(audio, _CEPSTRA))[:, : 2 * _CEPSTRA.coefficients]


def gmm_ubm(enrolments: Sequence[Array], trials: Sequence[Array]) -> Array:
    """Identify speakers with a universal background model and MAP-adapted means.

    Parameters
    ----------
    enrolments : sequence of ndarray of shape (n_frames, n_features)
        Each speaker's enrolment frames.
    trials : sequence of ndarray of shape (n_frames, n_features)
        Each trial's frames.

    Returns
    -------
    ndarray of shape (n_trials,)
        The index of the likeliest speaker.
    """
    pooled = np.vstack(enrolments)
    ubm = GaussianMixture(_UBM_GAUSSIANS, covariance_type="diag", reg_covar=1e-3, random_state=0)
    ubm.fit(pooled)
    models = []
    for frames in enrolments:
        posteriors, own = ubm.predict_proba(frames), copy(ubm)
        weights = posteriors.sum(axis=0)[:, None] + _RELEVANCE
        own.means_ = (posteriors.T @ frames + _RELEVANCE * ubm.means_) / weights
        models.append(own)
    return _likeliest(models, trials)


def _gaussians(enrolments: Sequence[Array], trials: Sequence[Array]) -> Array:
    models = [GaussianMixture(reg_covar=1e-3).fit(own.astype(np.float64)) for own in enrolments]
    return _likeliest(models, trials)


def _likeliest(models: Sequence[GaussianMixture], trials: Sequence[Array]) -> Array:
    frames = np.vstack(trials)
    return _best_speakers(
        np.column_stack([model.score_samples(frames) for model in models]), trials
    )


def _frame_svm(
    machine: SVC, size: int, enrolments: Sequence[Array], trials: Sequence[Array]
) -> Array:
    stride = max(_ENROL_STRIDE, ceil(sum(map(len, enrolments)) / size))
    enrolments = [frames[::stride] for frames in enrolments]
    trials = [frames[::_TRIAL_STRIDE] for frames in trials]
    rows, tested = standardised(np.vstack(enrolments), np.vstack(trials))
    speakers = np.repeat(np.arange(len(enrolments)), [len(frames) for frames in enrolments])
    scores = machine.fit(rows, speakers).decision_function(tested)
    return _best_speakers(
        scores if scores.ndim == 2 else np.column_stack([-scores, scores]), trials
    )


def _best_speakers(scores: Array, trials: Sequence[Array]) -> Array:
    """The best column of each trial's rows."""
    parts = np.split(scores, np.cumsum([len(frames) for frames in trials])[:-1])
    return np.array([part.sum(axis=0).argmax() for part in parts])


def _speaker_trials(segments: list[tuple[Recording, Utterance]]) -> SpeakerTrials:
    def samples(recording: Recording, utterance: Utterance) -> Array:
        return resample(segment_of(recording, utterance).read(), RATE).samples

    ends = np.cumsum([utterance.end - utterance.start for _, utterance in segments])
    used = int(np.searchsorted(ends, ENROLMENT_SECONDS)) + 1
    enrolment = np.concatenate([samples(*one) for one in segments[:used]])
    later = (samples(*one) for one in segments[used:][-TRIAL_RECORDINGS:])
    seconds = [row for own in later for row in own[: len(own) // RATE * RATE].reshape(-1, RATE)]
    return SpeakerTrials(
        Audio(enrolment[: ENROLMENT_SECONDS * RATE], RATE), [Audio(row, RATE) for row in seconds]
    )
