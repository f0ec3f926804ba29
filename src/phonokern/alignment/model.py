"""The trained aligner, as a model file holds it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from phonokern.alignment.boundaries import BoundaryModel
from phonokern.alignment.confidence import DEFAULT_CALIBRATION, BoundaryCalibration
from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.matching import MatchCalibration
from phonokern.alignment.phone_stats import PhonePrior, SufficientStats
from phonokern.alignment.phones import PhoneModels, shared_models
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.alignment.settings import AlignerSettings
from phonokern.alignment.tandem import PhoneEmbedding, TandemFrontEnd
from phonokern.core.errors import PhonokernError
from phonokern.core.stored import (
    Arrays,
    checked,
    json_array,
    json_strings,
    json_value,
    nested,
    part,
)
from phonokern.core.types import Array
from phonokern.frontend.base import FrontEnd
from phonokern.frontend.storage import front_end_arrays, stored_cepstral
from phonokern.search.hmm import FILLER

_MOST_PHONES = 1000  # the kernel over their states takes the cube of this to solve


def check_phone_count(labels: Sequence[str]) -> None:
    """Raise PhonokernError if `labels` has too many phones, or none but silence and garbage."""
    if (count := shared_models(labels).max() - FILLER) > _MOST_PHONES:
        raise PhonokernError(
            f"there are {count:,} different phones, over the limit of {_MOST_PHONES:,}; "
            "give a --lexicon that spells the words in phones"
        )
    if count < 1:
        raise PhonokernError("no word of the transcripts is in the dictionary")


@dataclass(frozen=True)
class Aligner:
    """The part of a speech model that `align` uses.

    Attributes
    ----------
    labels : list of str
        The phones, beginning with silence and the garbage phone.
    transform : AlignerTransform
        The front end, the settings and the speaker prior.
    stats : SufficientStats
        The phone models are estimated from these.
    boundary_model : BoundaryModel
        Scores the candidates for each boundary.
    match_calibration : MatchCalibration
        Says whether a transcript belongs to its audio.
    corrections : int
        The number of the user's boundaries that it has learned from.
    boundary_calibration : BoundaryCalibration
        Gives each boundary's confidence.
    seen : ndarray of shape (utterances,)
        A hash of each utterance that it has learned from, so that an update can skip them.
    embedding : PhoneEmbedding or None
    prior : PhonePrior or None
        What it has from the starter. An aligner that was trained from a flat start has neither.
    """

    labels: list[str]
    transform: AlignerTransform
    stats: SufficientStats
    boundary_model: BoundaryModel
    match_calibration: MatchCalibration
    corrections: int
    boundary_calibration: BoundaryCalibration = DEFAULT_CALIBRATION
    seen: Array = field(default_factory=lambda: np.empty(0, np.int64))
    embedding: PhoneEmbedding | None = None
    prior: PhonePrior | None = None

    @property
    def front_end(self) -> FrontEnd:
        """Turns audio into the features that this aligner was trained on."""
        cepstral = self.transform.front_end
        return TandemFrontEnd(cepstral, self.embedding) if self.embedding else cepstral

    def refiner(self, labels: Sequence[str]) -> BoundaryRefiner:
        """Get ready to align.

        Parameters
        ----------
        labels : sequence of str
            The aligner's own phones, followed by any that it has never heard.

        Returns
        -------
        BoundaryRefiner
            With phone models for all of `labels`.
        """
        models = PhoneModels.fit(
            self.stats.widened(len(labels)), labels, self.transform, self.prior
        )
        return BoundaryRefiner(models, self.boundary_model, labels, self.prior)

    def to_arrays(self) -> Arrays:
        """The named arrays that `from_arrays` reads."""
        return {
            **front_end_arrays(self.transform.front_end),
            "labels": json_array(self.labels),
            "settings": json_array(asdict(self.transform.settings)),
            "speaker_prior": self.transform.speaker_prior,
            "match_calibration": np.array(self.match_calibration, np.float64),
            "boundary_calibration": np.array(self.boundary_calibration, np.float64),
            "corrections": np.array([self.corrections], np.int64),
            "seen": self.seen,
            **nested(stats=vars(self.stats), boundary_model=vars(self.boundary_model)),
            **nested(embedding=self.embedding.to_arrays() if self.embedding else {}),
            **nested(prior=self.prior.to_arrays() if self.prior else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The aligner that stored `arrays` hold. Raises ValueError if they do not fit together."""
        labels = json_strings(arrays, "labels")
        stored_prior, stored_embedding = part(arrays, "prior"), part(arrays, "embedding")
        if not stored_prior or len(labels) != FILLER + 1:
            check_phone_count(labels)
        front_end = stored_cepstral(arrays)
        try:
            settings = AlignerSettings.from_json(json_value(arrays, "settings"))
        except (TypeError, AttributeError) as error:
            raise ValueError(f"the settings of the aligner are damaged: {error}") from None
        speaker_prior = checked(
            arrays, "speaker_prior", np.float32, (front_end.width,), (-1e3, 1e3)
        )
        embedding = None
        if stored_embedding:
            embedding = PhoneEmbedding.from_arrays(stored_embedding, front_end.width)
        transform = AlignerTransform(
            front_end, settings, speaker_prior, embedding.width if embedding else 0
        )
        prior = PhonePrior.from_arrays(stored_prior, transform.width) if stored_prior else None
        paired = len(labels) + (len(prior.labels) - FILLER - 1 if prior else 0)

        def numbers(name: str, fields: tuple[str, ...]) -> list[float]:
            return list(checked(arrays, name, np.float64, (len(fields),), (-1e3, 1e3)).tolist())

        return cls(
            labels,
            transform,
            SufficientStats.from_arrays(part(arrays, "stats"), len(labels), transform.width),
            BoundaryModel.from_arrays(part(arrays, "boundary_model"), paired, transform),
            MatchCalibration(*numbers("match_calibration", MatchCalibration._fields)),
            int(checked(arrays, "corrections", np.int64, (1,), (0, 1e12))[0]),
            BoundaryCalibration(*numbers("boundary_calibration", BoundaryCalibration._fields)),
            checked(arrays, "seen", np.int64, (None,)),
            embedding,
            prior,
        )
