"""Chooses the encoder's layers for a language, and fits their principal components.

Whisper's last layers are the best for English, which it knows well. For a language that it has
never heard they are the worst, so the choice is made on each corpus.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonokern.asr.kernel.features import ProjectedEncoder
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.sampling import Sampling
from phonokern.stats.pca import principal_axes

NONE_FITS = "no transcript fits its audio; check that each is the audio's own"

# Chosen on utterances held out of Mboshi's training split.
_DIMENSIONS, _WHITENING = 300, 0.2
_DEPTHS = (2 / 6, 3 / 6, 4 / 6, 5 / 6, 1)  # of the layers that are tried
_KEPT_LAYERS = 3
_SAMPLE_SECONDS, _MOST_SPEAKERS = 240, 30
_RIDGE = 0.3  # of the linear probe, for each frame of unit variance
_FOLD_FRAMES = 200  # runs of this length go to the probe's two folds in turn


class _Sample(NamedTuple):
    """Some of one speaker's frames."""

    states: Array  # less their mean
    speech_mean: Array
    labels: list[str]


def fit_projection(encoder: EncoderFrontEnd, labelled: Sequence[Recording]) -> ProjectedEncoder:
    """Keep the neighbouring layers that best predict the phones, and find their main axes.

    Parameters
    ----------
    encoder : EncoderFrontEnd
        Its own choice of layers is ignored.
    labelled : sequence of Recording
        Their utterances have phone times. A few minutes of them are read.

    Returns
    -------
    ProjectedEncoder
    """
    depth, by_speaker = encoder.depth(), dict[str, list[tuple[Recording, Utterance]]]()
    tried = replace(encoder, layers=tuple(sorted({round(share * depth) for share in _DEPTHS})))
    for recording in labelled:
        for one in recording.utterances:
            by_speaker.setdefault(one.speaker, []).append((recording, one))
    speakers = list(by_speaker.values())[:: len(by_speaker) // _MOST_SPEAKERS + 1]
    sampling = Sampling(_SAMPLE_SECONDS / max(len(speakers), 1), piece_seconds=15)
    found = parallel_map(_sample, speakers, tried, sampling, title="Choosing the encoder's layers")
    if not (samples := [one for one in found if one]):
        raise PhonokernError(NONE_FITS)
    states = np.concatenate([one.states for one in samples])
    spread = states.std(axis=0) + np.float32(1e-3)
    states /= spread
    labels = np.unique([label for one in samples for label in one.labels], return_inverse=True)[1]
    accuracies = [_probe(own, labels) for own in np.hsplit(states, len(tried.layers))]
    count = min(_KEPT_LAYERS, len(accuracies))
    first = int(np.convolve(accuracies, np.ones(count), "valid").argmax())
    columns = slice(first * encoder.layer_width, (first + count) * encoder.layer_width)
    return ProjectedEncoder(
        replace(encoder, layers=tried.layers[first : first + count]),
        np.mean([one.speech_mean[columns] for one in samples], axis=0),
        principal_axes(states[:, columns], _DIMENSIONS, _WHITENING) / spread[columns, None],
    )


def _sample(
    utterances: list[tuple[Recording, Utterance]], encoder: EncoderFrontEnd, sampling: Sampling
) -> _Sample | None:
    segments = [segment_of(*pair) for pair in utterances]
    states, speech, labels = [], [], list[str]()
    for piece in sampling.choose(segments):
        try:
            features = encoder.read(piece)
        except FileError:  # it is reported when all the audio is read
            continue
        own = (one for recording, one in utterances if recording.path == piece.path)
        phones = sorted(phone[:3] for one in own for phone in one.phones)
        times = piece.start + features.clock.centre_seconds(np.arange(len(features)))
        places = np.searchsorted([start for start, _, _ in phones], times) - 1
        held = zip(places.tolist(), times.tolist(), strict=True)
        labels += [phones[n][2] if n >= 0 and time < phones[n][1] else "" for n, time in held]
        states.append(features.values)
        speech.append(ProjectedEncoder.vad.is_speech(features.energy))
    if not labels:
        return None
    joined = np.concatenate(states)
    return _Sample(
        joined - joined.mean(axis=0), joined[np.concatenate(speech)].mean(axis=0), labels
    )


def _probe(states: Array, labels: Array) -> int:
    """The frames that ridge regression labels rightly, under two-fold cross-validation."""
    targets, right = np.eye(labels.max() + 1, dtype=np.float32)[labels], 0
    folds, shares = np.arange(len(labels)) // _FOLD_FRAMES % 2 == 0, targets.mean(axis=0)
    for seen in (folds, ~folds):
        rows, ridge = states[seen], _RIDGE * len(labels) / 2 * np.eye(states.shape[1], dtype="f4")
        weights = np.linalg.solve(rows.T @ rows + ridge, rows.T @ (targets[seen] - shares))
        guesses = (states[~seen] @ weights + shares).argmax(axis=1)
        right += int((guesses == labels[~seen]).sum())
    return right
