"""What is learned about each speaker before their recordings are aligned or recognised."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from phonokern.acoustic.cepstra import Stretch, read_cepstra, speech_moments
from phonokern.acoustic.linear import no_adaptation
from phonokern.acoustic.system import Frames, GaussianSystem, project
from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.normalise import Moments
from phonokern.search.hmm import Hmm

_ENOUGH_SECONDS = 150  # more of a speaker's audio no longer improves their transform

# From an utterance, its cepstra and their projection to some frame numbers and their contexts.
FirstPass = Callable[[Utterance, Array, Array], tuple[Array, Array]]


class Profile(NamedTuple):
    mean: Array
    transform: Array

    def frames(self, stretch: Stretch, settings: MfccSettings, system: GaussianSystem) -> Frames:
        return system.frames(read_cepstra(stretch, settings) - self.mean, self.transform)


def speaker_profiles(
    corpus: Corpus,
    wanted: Sequence[Recording],
    settings: MfccSettings,
    system: GaussianSystem,
    hmm: Hmm,
    first_pass: FirstPass,
) -> dict[str, Profile]:
    """For the speakers of `wanted`, from the whole corpus: a resumed run gives the same result."""
    spoken: dict[str, list[tuple[Stretch, Utterance]]] = {
        utterance.speaker: [] for recording in wanted for utterance in recording.utterances
    }
    for recording in corpus.recordings:
        for one in recording.utterances:
            spoken.get(one.speaker, []).append((Stretch(recording.path, one.start, one.end), one))
    samples, shared = [_spread(pairs) for pairs in spoken.values()], (settings, system, hmm)
    found = parallel_map(_profile, samples, *shared, first_pass, title="Adapting to the speakers")
    return dict(zip(spoken, found, strict=True))


def _spread(pairs: list[tuple[Stretch, Utterance]]) -> list[tuple[Stretch, Utterance]]:
    seconds = sum(stretch.duration for stretch, _ in pairs)
    count = min(len(pairs), int(len(pairs) * _ENOUGH_SECONDS / seconds) + 1)
    return [pairs[place * len(pairs) // count] for place in range(count)]


def _profile(
    pairs: list[tuple[Stretch, Utterance]],
    settings: MfccSettings,
    system: GaussianSystem,
    hmm: Hmm,
    first_pass: FirstPass,
) -> Profile:
    heard = []
    for stretch, utterance in pairs:
        with suppress(FileError):  # it is reported when its own turn comes
            heard.append((utterance, read_cepstra(stretch, settings)))
    nothing = Moments.of(np.empty((0, settings.coefficients)))
    mean = sum((speech_moments(cepstra) for _, cepstra in heard), nothing).mean.astype(np.float32)
    if not heard:
        return Profile(mean, no_adaptation(system.projection.shape[1]))
    frames, contexts = [], []
    for utterance, cepstra in heard:
        projected = project(cepstra - mean, system.projection)
        rows, labels = first_pass(utterance, cepstra - mean, projected)
        frames.append(projected[rows])
        contexts.append(labels)
    transform = system.speaker_transform(np.concatenate(frames), np.concatenate(contexts), hmm)
    return Profile(mean, transform)
