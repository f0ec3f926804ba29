"""What is learned about each speaker before their recordings are recognised."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from phonokern.asr.gmm.system import Frames, GaussianSystem, project
from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Recording
from phonokern.corpus.segments import segments_by_speaker
from phonokern.frontend.base import Segment
from phonokern.frontend.cepstra import read_cepstra, speech_moments
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.normalise import Moments
from phonokern.search.hmm import Hmm
from phonokern.stats.fmllr import adapt, no_adaptation


class AdaptingPass(NamedTuple):
    # From frames and how many of them are wanted, to some frame numbers and their contexts.
    label: Callable[[Frames, int], tuple[Array, Array]]
    seconds: float  # of each speaker's audio


class SpeakerTransform(NamedTuple):
    mean: Array
    transform: Array

    def frames(self, stretch: Segment, settings: MfccSettings, system: GaussianSystem) -> Frames:
        return system.frames(read_cepstra(stretch, settings) - self.mean, self.transform)


def speaker_transforms(
    corpus: Corpus,
    wanted: Sequence[Recording],
    settings: MfccSettings,
    system: GaussianSystem,
    hmm: Hmm,
    passes: Sequence[AdaptingPass],
) -> dict[str, SpeakerTransform]:
    """For the speakers of `wanted`, from the whole corpus: a resumed run gives the same result.

    Each pass hears the speaker as the one before has adapted them. The last hears the most.
    """
    every = segments_by_speaker(corpus.recordings)
    spoken = {speaker: every[speaker] for speaker in segments_by_speaker(wanted)}
    samples = [_spread(stretches, passes[-1].seconds) for stretches in spoken.values()]
    shared = (settings, system, hmm, passes)
    found = parallel_map(_profile, samples, *shared, title="Adapting to the speakers")
    return dict(zip(spoken, found, strict=True))


def _spread(stretches: list[Segment], seconds: float) -> list[Segment]:
    total = sum(stretch.duration for stretch in stretches)
    count = min(len(stretches), int(len(stretches) * seconds / total) + 1)
    return [stretches[place * len(stretches) // count] for place in range(count)]


def _profile(
    stretches: list[Segment],
    settings: MfccSettings,
    system: GaussianSystem,
    hmm: Hmm,
    passes: Sequence[AdaptingPass],
) -> SpeakerTransform:
    read = zip(stretches, parallel_map(_readable, stretches, settings), strict=True)
    heard = {stretch: cepstra for stretch, cepstra in read if len(cepstra)}
    nothing = Moments.of(np.empty((0, settings.coefficients)))
    mean = sum(map(speech_moments, heard.values()), nothing).mean.astype(np.float32)
    profile = SpeakerTransform(mean, no_adaptation(system.projection.shape[1]))
    for label, seconds in passes if heard else ():
        chosen = [heard[stretch] for stretch in _spread(list(heard), seconds)]
        most = round(seconds * settings.rate / settings.hop_samples)
        found = parallel_map(_labelled, chosen, profile, system, label, most)
        projected, contexts = map(np.concatenate, zip(*found, strict=True))
        profile = SpeakerTransform(
            mean, system.speaker_transform(projected, contexts, hmm, profile.transform)
        )
    return profile


def _readable(stretch: Segment, settings: MfccSettings) -> Array:
    try:
        return read_cepstra(stretch, settings)
    except FileError:  # it is reported when its own turn comes
        return np.empty((0, settings.coefficients), np.float32)


def _labelled(
    cepstra: Array,
    profile: SpeakerTransform,
    system: GaussianSystem,
    label: Callable[[Frames, int], tuple[Array, Array]],
    most: int,
) -> tuple[Array, Array]:
    cepstra = cepstra - profile.mean
    projected = project(cepstra, system.projection)
    rows, contexts = label(Frames(cepstra, adapt(projected, profile.transform)), most)
    return projected[rows], contexts
