"""A trained speech model, and its file."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from phonokern.alignment.model import Aligner
from phonokern.asr.gmm.system import GaussianSystem
from phonokern.asr.scorer import Scorer
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import StrPath
from phonokern.formats.migrations import _aligner_from_1, _classifier_from_1
from phonokern.formats.model_file import read_model, write_model
from phonokern.formats.records import Lexicon, NgramModel, Ngrams, Pronunciation
from phonokern.frontend.mfcc import MfccSettings
from phonokern.lexicon.dictionary import as_lexicon

KIND = "speech"


@dataclass(frozen=True, repr=False)
class SpeechModel:
    """All that is needed to align, recognise and classify."""

    settings: MfccSettings
    phones: list[str]
    lexicon: Lexicon  # folded
    word_ngrams: NgramModel
    phone_ngrams: NgramModel
    system: GaussianSystem
    acoustic: str  # the name of `scorer`'s model
    scorer: Scorer
    stored_classifier: Arrays  # empty where the corpus had fewer than two labels
    aligner: Aligner

    def __repr__(self) -> str:
        sizes = f"{len(self.phones) - 2} phones, {len(self.lexicon)} words"
        return f"<SpeechModel: {self.acoustic}, {sizes}, {self.scorer.hmm.state_count} states>"

    def scorer_for(self, acoustic: str | None) -> Scorer:
        """The trained acoustic model, or the Gaussians that every model holds beside it."""
        if acoustic in (None, self.acoustic):
            return self.scorer
        if acoustic != "gmm":
            raise PhonokernError(
                f"the model was trained with --acoustic {self.acoustic}, not {acoustic}"
            )
        return Scorer(self.system.hmm, self.system.gmm)

    def digest(self) -> str:
        """Changes whenever anything in the model does."""
        metadata, arrays = self.contents()
        found = hashlib.sha256(json.dumps(metadata).encode())
        for _, array in sorted(arrays.items()):
            found.update(array.tobytes())
        return found.hexdigest()

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        metadata = {
            "acoustic": self.acoustic,
            "features": asdict(self.settings),
            "phones": self.phones,
            "lexicon": self.lexicon,
            "word_vocabulary": self.word_ngrams.vocabulary,
            "phone_vocabulary": self.phone_ngrams.vocabulary,
        }
        return metadata, nested(
            system=self.system.to_arrays(),
            acoustic=self.scorer.to_arrays(),
            classifier=self.stored_classifier,
            aligner=self.aligner.to_arrays(),
            word_ngrams=_ngram_arrays(self.word_ngrams),
            phone_ngrams=_ngram_arrays(self.phone_ngrams),
        )

    def save(self, path: StrPath) -> None:
        write_model(path, KIND, *self.contents())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        metadata, arrays = read_model(path, KIND)
        try:
            return cls._from_contents(metadata, arrays)
        except (PhonokernError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise FileError(Path(path), f"the model is inconsistent: {error}") from None

    @classmethod
    def _from_contents(cls, metadata: dict[str, Any], arrays: Arrays) -> Self:
        settings = MfccSettings(**metadata["features"])
        system = GaussianSystem.from_arrays(part(arrays, "system"), settings.coefficients)
        phones = _strings(metadata["phones"])
        if len(phones) != system.hmm.phone_count:
            raise ValueError("its phones are not those of its HMM")
        return cls(
            settings,
            phones,
            {word: _pronunciations(rows) for word, rows in metadata["lexicon"].items()},
            _ngram_model(metadata["word_vocabulary"], part(arrays, "word_ngrams")),
            _ngram_model(metadata["phone_vocabulary"], part(arrays, "phone_ngrams")),
            system,
            metadata["acoustic"],
            Scorer.from_arrays(part(arrays, "acoustic"), metadata["acoustic"], system),
            _classifier_from_1(stored)
            if "common.rate" in (stored := part(arrays, "classifier"))
            else stored,
            Aligner.from_arrays(
                aligner
                if "front_end" in (aligner := part(arrays, "aligner"))
                else _aligner_from_1(aligner, settings.rate)
            ),
        )


def as_model(model: StrPath | SpeechModel) -> SpeechModel:
    return model if isinstance(model, SpeechModel) else SpeechModel.load(model)


def lexicon_for(model: SpeechModel, lexicon: StrPath | Lexicon | None) -> Lexicon:
    """The model's dictionary, unless another is given."""
    return model.lexicon if lexicon is None else as_lexicon(lexicon)


def _strings(values: Any) -> list[str]:
    "".join(values)  # raises TypeError for anything but text
    return list(values)


def _pronunciations(rows: Any) -> list[Pronunciation]:
    found = [Pronunciation(tuple(_strings(phones)), float(chance)) for phones, chance in rows]
    if not found or not all(one.phones and 0 <= one.probability < 1e6 for one in found):
        raise ValueError("a word has no pronunciation")
    return found


def _ngram_arrays(model: NgramModel) -> Arrays:
    return nested(**{str(n): vars(ngrams) for n, ngrams in enumerate(model.orders, 1)})


def _ngram_model(vocabulary: Any, arrays: Arrays) -> NgramModel:
    orders: list[Ngrams] = []
    while table := part(arrays, str(len(orders) + 1)):
        shape = (None if orders else len(vocabulary), len(orders) + 1)
        words = checked(table, "words", np.int32, shape, (0, len(vocabulary) - 1))
        weights = (checked(table, name, np.float32, (len(words),)) for name in ("log10", "backoff"))
        orders.append(Ngrams(words, *weights))
    if not orders or (orders[0].words[:, 0] != np.arange(len(vocabulary))).any():
        raise ValueError("a language model lacks its unigrams")
    return NgramModel(_strings(vocabulary), orders)
