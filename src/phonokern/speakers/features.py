"""How a speaker model turns audio into frames and scores. The settings are saved with it."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from phonokern.core.stored import Arrays, json_array, json_value
from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.sampling import Sampling
from phonokern.frontend.storage import front_end_arrays, stored_cepstral

WIDEST_RATE, NARROWEST_RATE = 16000, 8000

TOP_SHARE = 0.925  # of the band; above it, a spectrum tells only which resampler was used


@dataclass(frozen=True)
class SpeakerSettings:
    """All that decides a speaker model's scores, besides what it learns.

    Attributes
    ----------
    front_end : CepstralFrontEnd
        Computes the frames.
    views : tuple of (int, int)
        Each view has an SVM, and takes the front end's streams from one number up to another.
    silence_energy : float
        Frames with no more log energy than this are digital silence, and are dropped. Pauses stay.
    enrolment : Sampling
        How much of each speaker is enrolled.
    trial : Sampling
        How much of an utterance is read to identify its speaker.
    impostor_speeds : tuple of float
        The enrolled audio, played at these speeds, trains the class of everybody else.
    frame_stride : int
        Every n-th frame of a trial is scored.
    probability_floor : float
        Added before the log, so that one frame cannot rule a speaker out.
    """

    front_end: CepstralFrontEnd
    views: tuple[tuple[int, int], ...] = ((0, 1), (1, 3))
    silence_energy: float = 0.0
    enrolment: Sampling = Sampling(60, piece_seconds=5)  # noqa: RUF009
    trial: Sampling = Sampling(120, piece_seconds=5)  # noqa: RUF009
    impostor_speeds: tuple[float, ...] = (0.8, 1.25)
    frame_stride: int = 2
    probability_floor: float = 0.1

    def __post_init__(self) -> None:
        if not (
            self.views
            and all(0 <= first < stop <= len(self.front_end.streams) for first, stop in self.views)
            and self.impostor_speeds
            and all(0.5 <= speed <= 2 for speed in self.impostor_speeds)
            and self.frame_stride >= 1
            and self.probability_floor > 0
        ):
            raise ValueError("the settings of the speaker model are out of range")

    @classmethod
    def default(cls, rate: int = WIDEST_RATE) -> Self:
        """The settings of a new model, which hears the band that a sample `rate` in Hz holds."""
        top = TOP_SHARE * rate / 2
        envelope = MfccSettings(window=0.04, filters=78, coefficients=30, low_hz=0.0, high_hz=top)
        brief = MfccSettings(window=0.02, filters=40, coefficients=24, low_hz=0.0, high_hz=top)
        # This window is long enough to resolve the first harmonics, and so the pitch.
        harmonics = MfccSettings(
            4000, 0.128, filters=80, coefficients=40, low_hz=0.0, high_hz=1000.0
        )
        streams = (
            MfccStream(envelope, keep_c0=False, deltas=6),
            MfccStream(brief, keep_c0=False),
            MfccStream(harmonics, keep_c0=False),
        )
        # At a fixed RMS, the floor under the log energies does not move with the recording's gain.
        return cls(CepstralFrontEnd(rate, streams, rms=0.1, centred=True, energy_stream=1))

    @property
    def view_columns(self) -> list[slice]:
        """The columns of a frame that each view takes."""
        starts = np.cumsum([0, *(stream.width for stream in self.front_end.streams)]).tolist()
        return [slice(starts[first], starts[stop]) for first, stop in self.views]

    def frames(self, audio: Audio) -> Array:
        """The (frames, front_end.width) float32 frames of `audio`, without digital silence."""
        features = self.front_end.compute(audio)
        return features.values[features.energy > self.silence_energy]

    def to_arrays(self) -> Arrays:
        """The settings, as entries among a model's named arrays."""
        fields = {name: value for name, value in asdict(self).items() if name != "front_end"}
        return front_end_arrays(self.front_end) | {"settings": json_array(fields)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises ValueError if `arrays` hold no sound settings."""
        fields = json_value(arrays, "settings")
        try:
            fields |= {name: Sampling(**fields[name]) for name in ("enrolment", "trial")}
            fields["views"] = tuple(map(tuple, fields["views"]))
            fields["impostor_speeds"] = tuple(fields["impostor_speeds"])
            return cls(stored_cepstral(arrays), **fields)
        except (TypeError, KeyError) as error:
            raise ValueError(f"its settings are damaged: {error}") from None
