"""The trained aligner, as a model file holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from phonokern.alignment.boundaries import BoundaryMachine
from phonokern.alignment.features import CEPSTRA
from phonokern.alignment.matching import Matching
from phonokern.alignment.phones import PhoneModels, SufficientStats
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.core.errors import PhonokernError
from phonokern.core.stored import Arrays, checked, json_array, json_value, nested, part
from phonokern.core.types import Array
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.storage import front_end_arrays, stored_cepstral
from phonokern.search.hmm import FILLER

_MOST_PHONES = 1000  # the kernel over their states takes the cube of this to solve


def check_phone_count(labels: Sequence[str]) -> None:
    if (count := len(labels) - FILLER - 1) > _MOST_PHONES:
        raise PhonokernError(
            f"there are {count:,} different phones, over the limit of {_MOST_PHONES:,}; "
            "give a --lexicon that spells the words in phones"
        )
    if count < 1:
        raise PhonokernError("no word of the transcripts is in the dictionary")


@dataclass(frozen=True)
class Aligner:
    labels: list[str]
    voice: Array  # the training speakers' mean cepstra
    tally: SufficientStats
    machine: BoundaryMachine
    matching: Matching
    front_end: CepstralFrontEnd
    corrections: int  # the user's boundaries that it has learned from
    # A number for each utterance that it has learned from, so that an update can skip them.
    seen: Array = field(default_factory=lambda: np.empty(0, np.int64))

    def placer(self, labels: Sequence[str]) -> BoundaryRefiner:
        """Ready to align with `labels`: its own, and after them any that it has never heard."""
        models = PhoneModels.fit(self.tally.widened(len(labels)), labels)
        return BoundaryRefiner.of(models, self.machine, labels)

    def to_arrays(self) -> Arrays:
        return {
            "labels": json_array(self.labels),
            **front_end_arrays(self.front_end),
            "voice": self.voice,
            "matching": np.array(self.matching),
            "corrections": np.array([self.corrections], np.int64),
            "seen": self.seen,
            **nested(tally=vars(self.tally), machine=vars(self.machine)),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        labels = json_value(arrays, "labels")
        named = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
        if not named:
            raise ValueError("the aligner's phones are not a list of labels")
        check_phone_count(labels)
        matching = checked(arrays, "matching", np.float64, (len(Matching._fields),), (-1e3, 1e3))
        return cls(
            labels,
            checked(arrays, "voice", np.float32, (CEPSTRA,), (-1e3, 1e3)),
            SufficientStats.from_arrays(part(arrays, "tally"), len(labels)),
            BoundaryMachine.from_arrays(part(arrays, "machine"), len(labels)),
            Matching(*matching.tolist()),
            stored_cepstral(arrays),
            int(checked(arrays, "corrections", np.int64, (1,), (0, 1e12))[0]),
            checked(arrays, "seen", np.int64, (None,)),
        )
