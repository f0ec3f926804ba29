"""What `align` may be given: a corpus, a file and a string, or samples and a string."""

from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path

import numpy as np

from phonokern.alignment.paths import Words
from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array, StrPath
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.words import is_silence
from phonokern.formats import limits
from phonokern.formats.records import Audio
from phonokern.lexicon.tokens import Word
from phonokern.search.vocabulary import Vocabulary

_MOST_CHANNELS = 32


def as_corpus(
    given: StrPath | Corpus | Audio | Array, text: str | None, rate: int | None
) -> tuple[Corpus, Audio | None]:
    """Turn what `align` was given into a corpus.

    Parameters
    ----------
    given : path, Corpus, Audio or ndarray
        A corpus, one audio file, or samples.
    text : str or None
        The transcript of a single recording.
    rate : int or None
        The sample rate of an array, in Hz.

    Returns
    -------
    corpus : Corpus
    audio : Audio or None
        The samples of its one recording, where they come from no file.
    """
    if text is not None and not text.strip():
        raise PhonokernError("the text is empty; give the words that are said")
    if isinstance(given, str | PathLike | Corpus):
        if rate is not None:
            raise PhonokernError("a rate is for an array of samples; a file states its own")
        return (read_corpus(given, need="text") if text is None else _with_text(given, text)), None
    if text is None:
        raise PhonokernError("samples need their transcript: give text")
    audio = _as_audio(*((given.samples, given.rate) if isinstance(given, Audio) else (given, rate)))
    said = Utterance("speaker", 0.0, audio.duration, text)
    recording = Recording(Path("samples"), "samples", audio.duration, audio.rate, (said,))
    return Corpus(Path(), (recording,)), audio


def words_of(utterance: Utterance, vocabulary: Vocabulary) -> tuple[list[Word], Words]:
    """Look up what is said in an utterance.

    Parameters
    ----------
    utterance : Utterance
        If it has phones but no transcript, each run between pauses is a word with no spelling.
    vocabulary : Vocabulary
        Gives the pronunciations, and gains any phones that are new to it.

    Returns
    -------
    words : list of Word
    pronunciations : Words
        Those of each word, as numbered phones.
    """
    if words := vocabulary.tokeniser.words(utterance.text or ""):
        return words, list(map(vocabulary.pronunciations, words))
    runs = groupby((phone.label for phone in utterance.phones), is_silence)
    variants = [[(tuple(map(vocabulary.number, run)), 1.0)] for silent, run in runs if not silent]
    return [Word("", ())] * len(variants), variants


def _with_text(given: StrPath | Corpus, text: str) -> Corpus:
    corpus = read_corpus(given, need="audio")
    if len(corpus.recordings) != 1:
        raise PhonokernError(f"a text is for one recording, and there are {len(corpus.recordings)}")
    (recording,) = corpus.recordings
    said = Utterance(recording.utterances[0].speaker, 0.0, recording.duration, text)
    return replace(corpus, recordings=(replace(recording, utterances=(said,)),), problems=())


def _as_audio(given: Array, rate: int | None) -> Audio:
    if rate is None or int(rate) not in limits.AUDIO_RATES:
        raise PhonokernError(f"samples need their rate in Hz, such as rate=16000, not {rate}")
    samples = np.asarray(given)
    shaped = samples.ndim == 1 or (samples.ndim == 2 and min(samples.shape) <= _MOST_CHANNELS)
    if not shaped or not samples.size or samples.dtype.kind not in "fiu":
        raise PhonokernError(f"expected samples, found {samples.dtype} of shape {samples.shape}")
    if samples.ndim == 2:  # channels come last from soundfile, and first from librosa
        samples = samples.mean(axis=int(np.argmin(samples.shape)))
    samples = samples.astype(np.float32)
    if not np.isfinite(samples).all():
        raise PhonokernError("some samples are NaN or infinite")
    if not np.ptp(samples):
        raise PhonokernError("the samples are silent")
    if (peak := np.abs(samples).max()) > 2:  # integers, of whatever width
        samples = (samples - samples.mean()) / peak
    return Audio(samples, int(rate))
