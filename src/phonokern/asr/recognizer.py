"""The recogniser, as a part of a model."""

from dataclasses import dataclass
from typing import Self

from phonokern.asr.base import acoustic_name
from phonokern.asr.gmm.system import GaussianSystem
from phonokern.asr.kernel.model import KernelRecognizer
from phonokern.asr.scorer import Scorer
from phonokern.core.errors import PhonokernError
from phonokern.core.stored import Arrays, json_array, json_strings, json_value, nested, part
from phonokern.formats.records import NgramModel
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.storage import front_end_arrays, stored_cepstral
from phonokern.ngram.storage import ngram_arrays, stored_ngrams


@dataclass(frozen=True)
class Recognizer:
    """All that recognition needs but the dictionary.

    Attributes
    ----------
    front_end : CepstralFrontEnd
        Computes the features.
    phones : list of str
        The label of each phone number, beginning with silence and the garbage phone.
    word_ngrams, phone_ngrams : NgramModel
        Language models of the training transcripts.
    system : GaussianSystem
        The GMM-HMM system, which adapts to speakers and times the phones.
    acoustic : str
        The name of the acoustic model.
    scorer : Scorer
        That model, with its HMM and search weights. For "kernel", the Gaussians.
    kernel : KernelRecognizer or None
        The kernel machine on an encoder's states, if that is the acoustic model.
    """

    front_end: CepstralFrontEnd
    phones: list[str]
    word_ngrams: NgramModel
    phone_ngrams: NgramModel
    system: GaussianSystem
    acoustic: str
    scorer: Scorer
    kernel: KernelRecognizer | None = None

    def kernel_for(self, acoustic: str | None) -> KernelRecognizer | None:
        """The kernel machine, if there is one and `acoustic` asks for it or for the default."""
        return self.kernel if acoustic in (None, "kernel") else None

    def scorer_for(self, acoustic: str | None) -> Scorer:
        """The scorer named `acoustic`: its own (also for None), or "gmm", which it always has."""
        if acoustic is None or acoustic_name(acoustic, self.kernel is not None) == self.acoustic:
            return self.scorer
        if acoustic != "gmm":
            raise PhonokernError(
                f"the model was trained with --acoustic {self.acoustic}, not {acoustic}"
            )
        return Scorer(self.system.hmm, self.system.gmm)

    def to_arrays(self) -> Arrays:
        """The recogniser as named arrays, for a model file."""
        names = {"acoustic_name": json_array(self.acoustic), "phones": json_array(self.phones)}
        parts = nested(
            system=self.system.to_arrays(),
            acoustic=self.scorer.to_arrays(),
            word_ngrams=ngram_arrays(self.word_ngrams),
            phone_ngrams=ngram_arrays(self.phone_ngrams),
            kernel=self.kernel.to_arrays() if self.kernel else {},
        )
        return front_end_arrays(self.front_end) | names | parts

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The recogniser that gave these `arrays`. Raises ValueError if they are unsound."""
        front_end, acoustic = stored_cepstral(arrays), json_value(arrays, "acoustic_name")
        system = GaussianSystem.from_arrays(part(arrays, "system"), front_end.width)
        if len(phones := json_strings(arrays, "phones")) != system.hmm.phone_count:
            raise ValueError("its phones are not those of its HMM")
        kernel = (
            KernelRecognizer.from_arrays(part(arrays, "kernel")) if acoustic == "kernel" else None
        )
        return cls(
            front_end,
            phones,
            stored_ngrams(part(arrays, "word_ngrams")),
            stored_ngrams(part(arrays, "phone_ngrams")),
            system,
            acoustic,
            Scorer.from_arrays(part(arrays, "acoustic"), "gmm" if kernel else acoustic, system),
            kernel,
        )
