"""A speech model: a dictionary and a container of optional parts, and its file."""

import hashlib
import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.stored import Arrays, nested, part
from phonokern.core.types import StrPath
from phonokern.formats.model_file import read_model, write_model
from phonokern.formats.records import Lexicon
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.lexicon.dictionary import Dictionary, RuleSource, prepare_dictionary, wrap_folded
from phonokern.lexicon.storage import dump_dictionary, load_dictionary

if TYPE_CHECKING:
    from phonokern.alignment.model import Aligner
    from phonokern.asr.recognizer import Recognizer
    from phonokern.classification.coding import Coding
    from phonokern.classification.model import SegmentClassifier

T = TypeVar("T")

KIND = "speech"
_TELEPHONE_RATE = 8000
PARTS = ("aligner", "recognizer", "classifier")


@dataclass(frozen=True, repr=False, eq=False)
class SpeechModel:
    """What `train` makes. It holds any of an aligner, a recogniser and a segment classifier.

    Each part carries the settings of its own front end, and is unpacked when it is first used.

    Attributes
    ----------
    rate : int
        The sample rate that it was trained for, in Hz.
    phones : list of str
        The phones that it has heard, after the labels of silence and of the garbage model.
    lexicon : Lexicon
        Its dictionary, keyed by folded words, with its spelling rules if it has any.
    parts : dict of str to dict of ndarray
        The stored arrays of each part that it has: "aligner", "recognizer" or "classifier".
    encoder : EncoderFrontEnd or None
        The pretrained encoder that it was trained with, which `train --from` goes on using.
    path : Path or None
        The file that it was loaded from, which messages name.
    is_starter : bool
        Whether it is the built-in "english" or "any".
    """

    rate: int
    phones: list[str]
    lexicon: Lexicon
    parts: dict[str, Arrays]
    encoder: EncoderFrontEnd | None = None
    path: Path | None = None
    is_starter: bool = False

    def __repr__(self) -> str:
        sizes = f"{len(self.phones[2:])} phones, {len(self.lexicon)} words"
        return f"<SpeechModel: {', '.join(self.parts)}; {sizes}>"

    @property
    def lowest_rate(self) -> int:
        """The lowest sample rate that it suits, in Hz. The starter has heard telephone speech."""
        return _TELEPHONE_RATE if self.is_starter else self.rate

    @cached_property
    def aligner(self) -> "Aligner":
        """The part that `align` uses. Raises PhonokernError if the model has none."""
        from phonokern.alignment.model import Aligner

        return self._unpacked("aligner", Aligner.from_arrays)

    @cached_property
    def recognizer(self) -> "Recognizer":
        """The part that `recognize` uses. Raises PhonokernError if the model has none."""
        from phonokern.asr.recognizer import Recognizer

        return self._unpacked("recognizer", Recognizer.from_arrays)

    @cached_property
    def classifier(self) -> "SegmentClassifier":
        """The part that `classify` uses. Raises PhonokernError if the model has none."""
        from phonokern.classification.model import SegmentClassifier

        return self._unpacked("classifier", SegmentClassifier.from_arrays)

    @property
    def coding(self) -> "Coding | None":
        """The tier and tokens of the coding that `classify --learn` saved it for, if it did."""
        from phonokern.classification.coding import Coding

        with _consistent(self.path):
            return Coding.stored_in(self.parts.get("classifier", {}))

    def digest(self) -> str:
        """A hexadecimal hash that changes whenever anything in the model does."""
        metadata, arrays = self._contents()
        found = hashlib.sha256(json.dumps(metadata).encode())
        for _, array in sorted(arrays.items()):
            found.update(array.tobytes())
        return found.hexdigest()

    def save(self, path: StrPath) -> None:
        """Write the model as one file.

        Parameters
        ----------
        path : str or path
            A file that is there already is replaced only if it is a speech model.
        """
        write_model(path, KIND, *self._contents())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a model of this or any earlier format. No code in the file is run.

        Parameters
        ----------
        path : str or path
            The model file.

        Returns
        -------
        SpeechModel
        """
        metadata, arrays = read_model(path, KIND)
        with _consistent(Path(path)):
            lexicon = load_dictionary(metadata)
            parts = {name: part(arrays, name) for name in _strings(metadata["parts"])}
            if not isinstance(rate := metadata["rate"], int):
                raise ValueError("it has no sample rate")
            settings = metadata.get("encoder")
            encoder = EncoderFrontEnd.from_settings(settings) if settings else None
            return cls(rate, _strings(metadata["phones"]), lexicon, parts, encoder, Path(path))

    def _contents(self) -> tuple[dict[str, Any], Arrays]:
        encoder = self.encoder and self.encoder.settings()
        fields = {"rate": self.rate, "phones": self.phones, **dump_dictionary(self.lexicon)}
        return {"parts": sorted(self.parts), "encoder": encoder, **fields}, nested(**self.parts)

    def _unpacked(self, name: str, from_arrays: Callable[[Arrays], T]) -> T:
        if name not in self.parts and self.is_starter:
            raise PhonokernError(
                f"the built-in models only align; `phonokern train` makes a {name}"
            )
        if name not in self.parts:
            own = shlex.quote(str(self.path or "MODEL"))
            command = f"phonokern train CORPUS {own} --from {own} --only {name}"
            raise _model_error(self.path, f"the model has no {name}; add one with `{command}`")
        with _consistent(self.path):
            return from_arrays(self.parts[name])


def as_model(model: StrPath | SpeechModel, *, encoder: bool = True) -> SpeechModel:
    """Get the model that a user named.

    Parameters
    ----------
    model : path, "english", "any" or SpeechModel
        A model, its file, or a name of the starter. A file of that name wins.
    encoder : bool, default=True
        Whether the starter hears through the encoder, which may have to be downloaded.

    Returns
    -------
    SpeechModel
    """
    if isinstance(model, SpeechModel):
        return model
    if not is_built_in(model):
        return SpeechModel.load(model)
    from phonokern.alignment.starter import starter_encoder

    return starter_model(str(model), starter_encoder() if encoder else None)


def is_built_in(model: StrPath | SpeechModel) -> bool:
    """Whether `model` is a name of the starter, and not that of a file."""
    return str(model) in ("english", "any") and not Path(str(model)).is_file()


def starter_model(name: str, encoder: EncoderFrontEnd | None) -> SpeechModel:
    """The starter called `name`, with its dictionary. `starter_aligner` explains `encoder`."""
    from phonokern.alignment.starter import ENGLISH, RATE, starter_aligner
    from phonokern.lexicon.english import english_lexicon

    aligner = starter_aligner(name, encoder)
    words = english_lexicon() if name == ENGLISH else Dictionary()
    phones, parts = [*aligner.labels, *sorted(words.phones)], {"aligner": aligner.to_arrays()}
    return SpeechModel(RATE, phones, words, parts, is_starter=True)


def lexicon_for(
    model: SpeechModel, lexicon: StrPath | Lexicon | None, g2p: RuleSource | None = None
) -> Dictionary:
    """The dictionary of `model`, with `lexicon` and the rules `g2p` if given, as its own."""
    own = wrap_folded(model.lexicon)
    return prepare_dictionary(
        own if lexicon is None else own.replaced_by(prepare_dictionary(lexicon)), g2p
    )


@contextmanager
def _consistent(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (PhonokernError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise _model_error(path, f"the model is inconsistent: {error}") from None


def _model_error(path: Path | None, cause: str) -> PhonokernError:
    return FileError(path, cause) if path else PhonokernError(cause)


def _strings(values: Any) -> list[str]:
    "".join(values)  # raises TypeError for anything but text
    return list(values)
