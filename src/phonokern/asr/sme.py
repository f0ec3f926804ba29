"""The thesis's start-middle-end model as an acoustic model, trained on the bootstrap's phones."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from phonokern.asr.base import TrainingSet
from phonokern.asr.gmm.system import Frames, GaussianSystem
from phonokern.asr.store import Chunk, sample
from phonokern.core.parallel import parallel_map
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.frontend.mfcc import warp_matrix
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import PHONE, SILENCE, Hmm
from phonokern.search.paths import visit_starts
from phonokern.sme.classifier import MAX_CONTEXT_FRAMES, SmeClassifier
from phonokern.sme.scoring import section_scores
from phonokern.sme.settings import WARPS, SmeSettings
from phonokern.sme.windows import PhoneSpan, SegmentedFrames, cut_windows

_FRAMES_PER_ROW = 4  # read this many times the windows wanted, so that rare phones get theirs
_CEPSTRA = 13


@dataclass(frozen=True)
class SmeModel:
    """The thesis's classifier as a `MonophoneModel`.

    Attributes
    ----------
    classifier : SmeClassifier
    spread : ndarray of shape (width,)
        Each coefficient is divided by this.
    states_per_phone : int
        Of the HMM.
    system : GaussianSystem
        Finds silence, where the classifier has not learned it.
    """

    weights: ClassVar[SearchWeights] = SearchWeights(scale=0.4, penalty=1.0)
    reach: ClassVar[int] = MAX_CONTEXT_FRAMES

    classifier: SmeClassifier
    spread: Array
    states_per_phone: int
    system: GaussianSystem

    @classmethod
    def train(cls, data: TrainingSet) -> Self:
        """The model that `data` teaches."""
        settings = SmeSettings.parse(data.options)
        chunks = sample(data.chunks, _FRAMES_PER_ROW * settings.rows)
        shared = replace(data, chunks=[])
        found = parallel_map(
            _segmented_utterances, chunks, shared, settings, title="Cutting windows"
        )
        utterances = [one for utterances in found for one in utterances]
        windows = cut_windows(
            utterances, window=settings.window, partition=settings.partition, edges=settings.edges
        )
        spread = np.ones(windows.frames.shape[1], np.float32)
        if settings.frames == "cepstra":  # adapted frames already have unit variance in a state
            spread = windows.frames.std(axis=0).clip(1e-3)
            for frames in (windows.frames, *windows.warped):
                frames /= spread
        classifier = SmeClassifier.fit(windows, data.hmm.phone_count, settings)
        return cls(classifier, spread, data.hmm.topology.states_per_phone, data.system)

    def scores(self, frames: Frames, states: Array) -> Array:
        """The (frames, states) log scores; see `AcousticModel.scores`."""
        settings = self.classifier.settings
        scores = section_scores(self.classifier, _input_frames(frames, settings) / self.spread)
        if not settings.silence:
            best = scores.max(axis=(1, 2))
            scores[:, SILENCE] = (best + self._silence_odds(frames.adapted))[:, None]
        phones, places = np.divmod(states, self.states_per_phone)
        sections = (6 * places + 3) // (2 * self.states_per_phone)  # the third with its middle
        return np.ascontiguousarray(scores[:, phones, sections])

    def _silence_odds(self, adapted: Array) -> Array:
        """The thesis cuts silence out by its labels. Here the Gaussians find it."""
        scores, silent = self.system.gmm.scores(adapted), self.system.hmm.state_phones == SILENCE
        return (scores[:, silent].max(axis=1) - scores[:, ~silent].max(axis=1)).clip(-8, 8)

    def to_arrays(self) -> Arrays:
        """The model as named arrays, for a model file."""
        return {"spread": self.spread} | nested(classifier=self.classifier.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays, system: GaussianSystem, hmm: Hmm) -> Self:
        """The model that gave `arrays`; ValueError unless they suit `system` and `hmm`."""
        spread = checked(arrays, "spread", np.float32, (None,), (1e-4, np.inf))
        stored = part(arrays, "classifier")
        classifier = SmeClassifier.from_arrays(stored, hmm.phone_count, len(spread))
        width = _CEPSTRA if classifier.settings.frames == "cepstra" else system.projection.shape[1]
        if (
            len(spread) != width
            or hmm.state_count != hmm.phone_count * hmm.topology.states_per_phone
        ):
            raise ValueError("the SME model does not match its frames or its HMM")
        return cls(classifier, spread, hmm.topology.states_per_phone, system)


def _input_frames(frames: Frames, settings: SmeSettings) -> Array:
    return frames.adapted if settings.frames == "adapted" else frames.cepstra[:, :_CEPSTRA]


def _segmented_utterances(
    chunk: Chunk, data: TrainingSet, settings: SmeSettings
) -> list[SegmentedFrames]:
    analysis = data.front_end.streams[0].mfcc
    warps = [warp_matrix(analysis, warp) for warp in WARPS if settings.virtual]
    transform, utterances = data.transforms[chunk.speaker], []
    for frames, contexts in data.utterances(chunk):
        starts = visit_starts(contexts)
        phones = contexts[starts, PHONE]
        spans = map(PhoneSpan, starts, np.r_[starts[1:], len(contexts)], phones)
        kept = [span for span in spans if settings.silence or span.phone != SILENCE]
        warped = [
            _input_frames(data.system.frames(frames.cepstra @ m, transform), settings)
            for m in warps
        ]
        utterances.append(
            SegmentedFrames(_input_frames(frames, settings), kept, chunk.speaker, warped)
        )
    return utterances
