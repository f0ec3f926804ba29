"""The starter: an aligner that ships with the package, and knows speech before any training.

scripts/train_starter.py makes it from LibriSpeech (Panayotov et al. 2015, CC BY 4.0) and from
espeak-ng's speech. Its file holds one aligner that hears through the encoder and one that has only
cepstra, each for English and for any language.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

from phonokern.alignment.model import Aligner
from phonokern.core.progress import log
from phonokern.core.stored import part
from phonokern.formats.model_file import read_model
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import EncoderUnavailableError

ENGLISH, ANY = "english", "any"
RATE = 16000
KIND, PATH = "starter", Path(__file__).with_name("starter.model")


def starter_encoder() -> EncoderFrontEnd:
    """The encoder that the starter was trained with. It is not loaded or fetched."""
    embedding = _stored(ANY, "encoder").embedding
    assert embedding and embedding.encoder
    return embedding.encoder


def starter_aligner(name: str, encoder: EncoderFrontEnd | None, rate: int = RATE) -> Aligner:
    """Load the starter.

    Parameters
    ----------
    name : {"english", "any"}
        Whether its phones are English ones, or those of all the languages that it has heard.
    encoder : EncoderFrontEnd or None
        With None, the starter has only cepstra and needs no network. Otherwise it has its own
        encoder, from the source of this one if the weights are the same. If that cannot be
        fetched, a warning says so once, and the cepstra go on alone.
    rate : int, default=16000
        Audio is first brought to this sample rate, in Hz, which limits its band.

    Returns
    -------
    Aligner
        It has no phones of its own yet, and can place any.
    """
    own, rate = starter_encoder(), min(rate, RATE)
    if encoder and encoder.sha256 == own.sha256:
        own = replace(own, source=encoder.source)
    usable = encoder is not None and _can_load(own)
    aligner = _stored(name, "encoder" if usable else "cepstra")
    if usable and aligner.embedding:
        embedding = replace(aligner.embedding, encoder=replace(own, rate=rate))
        aligner = replace(aligner, embedding=embedding)
    front_end = replace(aligner.transform.front_end, rate=rate)
    return replace(aligner, transform=replace(aligner.transform, front_end=front_end))


@cache
def _stored(name: str, variant: str) -> Aligner:
    """What the names share is stored once, and each adds its phones and its calibration."""
    arrays = part(read_model(PATH, KIND)[1], variant)
    return Aligner.from_arrays(part(arrays, "shared") | part(arrays, name))


@cache
def _can_load(encoder: EncoderFrontEnd) -> bool:
    try:
        encoder.load()
    except EncoderUnavailableError as error:
        log.warning(f"aligning from cepstra alone, which is less accurate, because {error}")
        return False
    return True
