"""Speaker adaptation without transcripts: CMVN, then fMLLR on first-pass hypotheses."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from phonokern.asr.gmm.system import Frames, GaussianSystem, project
from phonokern.asr.recognizer import Recognizer
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Features, Segment
from phonokern.frontend.cmvn import cmvn_stats
from phonokern.frontend.sampling import Sampling, usable_features
from phonokern.frontend.vad import split_at_pauses
from phonokern.search.hmm import Hmm
from phonokern.stats.fmllr import adapt, no_adaptation


class AdaptationPass(NamedTuple):
    """One pass of recognition whose hypotheses improve a speaker's transform.

    Attributes
    ----------
    label : callable
        From `Frames` to their (frames, 5) contexts, or to None if no path fits.
    seconds : float
        How much of each speaker's audio it decodes.
    """

    label: Callable[[Frames], Array | None]
    seconds: Seconds


class SpeakerTransform(NamedTuple):
    """What brings one speaker's features to those that the acoustic model expects.

    Attributes
    ----------
    mean : ndarray of shape (width,)
        The mean of their speech frames.
    fmllr : ndarray of shape (dimensions, dimensions + 1)
        An affine map of their projected frames.
    """

    mean: Array
    fmllr: Array

    def frames(self, features: Features, system: GaussianSystem) -> Frames:
        """The speaker's `features` as the acoustic models of `system` see them."""
        return system.frames(features.values - self.mean, self.fmllr)


def speaker_transforms(
    recognizer: Recognizer,
    speakers: Mapping[str, Sequence[Segment]],
    hmm: Hmm,
    passes: Sequence[AdaptationPass],
) -> dict[str, SpeakerTransform]:
    """Adapt to each speaker.

    Parameters
    ----------
    recognizer : Recognizer
    speakers : mapping of str to sequence of Segment
        All the audio of each speaker.
    hmm : Hmm
        The GMM system's HMM, with any stand-in phones that the passes may give.
    passes : sequence of AdaptationPass
        Each decodes the speaker as the one before has adapted them. The last decodes the most.

    Returns
    -------
    dict of str to SpeakerTransform
    """
    samples = [Sampling(passes[-1].seconds).choose(segments) for segments in speakers.values()]
    shared = recognizer, hmm, passes
    found = parallel_map(_adapt, samples, *shared, title="Adapting to the speakers")
    return dict(zip(speakers, found, strict=True))


def _adapt(
    segments: list[Segment], recognizer: Recognizer, hmm: Hmm, passes: Sequence[AdaptationPass]
) -> SpeakerTransform:
    front_end, system = recognizer.front_end, recognizer.system
    usable = usable_features(segments, front_end)
    mean = cmvn_stats(front_end, usable.values()).mean.astype(np.float32)
    speaker = SpeakerTransform(mean, no_adaptation(system.projection.shape[1]))
    for one in passes if usable else ():
        chosen = [usable[segment] for segment in Sampling(one.seconds).choose(list(usable))]
        found = parallel_map(_labelled, chosen, speaker, system, one)
        projected, contexts = map(np.concatenate, zip(*found, strict=True))
        fmllr = system.speaker_transform(projected, contexts, hmm, speaker.fmllr)
        speaker = SpeakerTransform(mean, fmllr)
    return speaker


def _labelled(
    features: Features, speaker: SpeakerTransform, system: GaussianSystem, one: AdaptationPass
) -> tuple[Array, Array]:
    """Projected frames and their contexts. Of a long utterance, pieces from all over it."""
    cepstra = features.values - speaker.mean
    projected = project(cepstra, system.projection)
    adapted, most = adapt(projected, speaker.fmllr), round(one.seconds * features.clock.frame_rate)
    frames, contexts = [projected[:0]], [np.empty((0, 5), np.int16)]
    for piece in split_at_pauses(features.energy, features.clock)[:: -(-len(features) // most)]:
        if (found := one.label(Frames(cepstra[piece], adapted[piece]))) is not None:
            frames.append(projected[piece])
            contexts.append(found)
    return np.concatenate(frames), np.concatenate(contexts)
