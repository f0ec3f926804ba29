"""Classifies given segments by an acoustic model's frame scores, as the thesis does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from phonokern.asr.adaptation import SpeakerTransform
from phonokern.asr.decoder import phone_loop_transforms
from phonokern.asr.kernel.decoder import SpeakerMean, speaker_means
from phonokern.asr.recognizer import Recognizer
from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.frontend.base import Features, Segment
from phonokern.search.hmm import FILLER, Hmm


@dataclass
class FrameClassifier:
    """Scores each phone by the sum, over a segment's frames, of its best state's score.

    Parameters
    ----------
    recognizer : Recognizer
    acoustic : str
        The one of its acoustic models to use. PhonokernError is raised if it has no such model.
    """

    recognizer: Recognizer
    acoustic: str

    def __post_init__(self) -> None:
        self._scorer = self.recognizer.scorer_for(self.acoustic)
        self._kernel = self.recognizer.kernel_for(self.acoustic)
        self._means: dict[str, SpeakerMean] = {}
        self._transforms: dict[str, SpeakerTransform] = {}

    @property
    def labels(self) -> list[str]:
        """The columns of the probabilities: "" for a pause, and then the phones."""
        return ["", *(self._kernel or self.recognizer).phones[FILLER + 1 :]]

    def adapt(self, speakers: Mapping[str, Sequence[Segment]]) -> None:
        """Adapt to the `speakers`, given all the audio of each."""
        if self._kernel:
            self._means = speaker_means(self._kernel.model.front_end, speakers)
        else:
            self._transforms = phone_loop_transforms(self.recognizer, speakers)

    def probabilities(self, recording: Recording) -> list[Array]:
        """The (segments, labels) probabilities of the `phones` of each utterance of `recording`."""
        found, scale = [], (self._kernel or self._scorer).weights.scale
        for one in recording.utterances:
            best, features, stride = self._phone_scores(segment_of(recording, one), one.speaker)
            times = np.array([phone[:2] for phone in one.phones]) - one.start
            edges = (features.clock.frame_positions(times) / stride).round()
            starts = edges[:, 0].astype(int).clip(0, len(best) - 1)
            spans = map(slice, starts, edges[:, 1].astype(int).clip(starts + 1))
            scores = scale * np.array([best[span].sum(axis=0) for span in spans], float)
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            found.append(odds / odds.sum(axis=1, keepdims=True))
        return found

    def _phone_scores(self, segment: Segment, speaker: str) -> tuple[Array, Features, int]:
        """The (output frames, labels) scores, the features, and the frames in an output frame."""
        if self._kernel:
            model = self._kernel.model
            features = _long_enough(self._means[speaker].read(model.front_end, segment), segment)
            return _best_of_each_phone(model.blocks(features.values), model.hmm), features, 1
        features = _long_enough(self.recognizer.front_end.read(segment), segment)
        frames = self._transforms[speaker].frames(features, self.recognizer.system)
        hmm = self._scorer.hmm
        blocks = self._scorer.blocks(frames, np.arange(hmm.state_count, dtype=np.int32))
        return _best_of_each_phone(blocks, hmm), features, hmm.topology.stride


def _long_enough(features: Features, segment: Segment) -> Features:
    if not features:
        raise FileError(segment.path, f"the stretch at {segment.start:g} s is too short")
    return features


def _best_of_each_phone(blocks: Iterable[Array], hmm: Hmm) -> Array:
    order = np.argsort(hmm.state_phones, kind="stable")
    firsts = hmm.state_phones[order].searchsorted(range(hmm.phone_count))
    best = [np.maximum.reduceat(block[:, order], firsts, axis=1) for block in blocks]
    return np.delete(np.vstack(best), FILLER, axis=1)
