"""Chooses the language and the decoder for a request, and adapts the decoder to the speakers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from phonokern.asr.decoder import adapted_decoder
from phonokern.asr.hypotheses import SpeakerAdaptedDecoder
from phonokern.asr.kernel.decoder import KernelDecoder, speaker_means
from phonokern.asr.language import Language
from phonokern.asr.language_cache import cached_language
from phonokern.asr.recognizer import Recognizer
from phonokern.asr.spelling import open_language, respelled, spelling_lexicon
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.words import fold, is_noise, is_silence
from phonokern.formats.arpa import read_arpa
from phonokern.formats.records import Lexicon, NgramModel
from phonokern.frontend.base import Segment
from phonokern.ngram.kneser_ney import with_words
from phonokern.search.vocabulary import Vocabulary


@dataclass(frozen=True)
class DecodingRequest:
    """What is to be recognised, and with which of a recogniser's models.

    Attributes
    ----------
    recognizer : Recognizer
    acoustic : str or None
        One of its acoustic models; None for its own.
    own_lexicon : Lexicon
        The model's dictionary.
    lexicon : Lexicon or None
        A folded dictionary that the user gives in its place.
    lm : path, NgramModel or None
        A language model that the user gives.
    phones : bool
        Whether phones are recognised, and no words.
    """

    recognizer: Recognizer
    acoustic: str | None
    own_lexicon: Lexicon
    lexicon: Lexicon | None
    lm: StrPath | NgramModel | None
    phones: bool

    @property
    def is_open(self) -> bool:
        """Whether words are spelled letter by letter. A dictionary or a word list closes them."""
        kernel = self.recognizer.kernel_for(self.acoustic)
        given = self.phones or self.lexicon is not None or self.lm is not None
        return bool(kernel and kernel.letter_ngrams and not given)

    def decoder(
        self, speakers: Mapping[str, Sequence[Segment]]
    ) -> tuple[SpeakerAdaptedDecoder, Vocabulary]:
        """Build the decoding graph, and adapt to the speakers.

        Parameters
        ----------
        speakers : mapping of str to sequence of Segment
            All the audio of each speaker.

        Returns
        -------
        decoder : SpeakerAdaptedDecoder
        vocabulary : Vocabulary
            The dictionary in use, and the label of each phone number.
        """
        recognizer, kernel = self.recognizer, self.recognizer.kernel_for(self.acoustic)
        language, vocabulary = self._language()
        if not kernel:
            scorer = recognizer.scorer_for(self.acoustic)
            found = adapted_decoder(recognizer, scorer, language, vocabulary.stand_ins, speakers)
            return found, vocabulary
        means = speaker_means(kernel.model.front_end, speakers)
        known = set(kernel.known_words)
        return KernelDecoder.of(kernel, language, vocabulary.stand_ins, known, means), vocabulary

    def _language(self) -> tuple[Language, Vocabulary]:
        kernel, lm = self.recognizer.kernel_for(self.acoustic), self.lm
        model, word_ngrams = kernel or self.recognizer, self.recognizer.word_ngrams
        lexicon = self.own_lexicon if self.lexicon is None else self.lexicon
        if self.phones:
            ngrams = model.phone_ngrams if lm is None else _ngrams(lm)
            return Language.of_phones(model.phones, ngrams), Vocabulary(model.phones, lexicon)
        if kernel and kernel.letter_ngrams and self.lexicon is None:
            if lm is None:
                language = open_language(kernel.phones, kernel.letter_ngrams)
                return language, Vocabulary(kernel.phones, {})
            lm = _ngrams(lm)
            lexicon = spelling_lexicon(map(fold, lm.vocabulary))
        elif kernel and kernel.letter_ngrams:
            lexicon = respelled(lexicon, kernel.phones)
        vocabulary = Vocabulary(model.phones, lexicon)
        if lm is None or isinstance(lm, NgramModel):
            language = Language.of_words(vocabulary, lm or with_words(word_ngrams, lexicon))
        else:
            language = cached_language(vocabulary, Path(lm))
        if self.lexicon or lm:
            _tell_mismatches(model.phones, vocabulary, language)
        return language.with_ties_broken(word_ngrams), vocabulary


def _ngrams(lm: StrPath | NgramModel) -> NgramModel:
    return lm if isinstance(lm, NgramModel) else read_arpa(lm)


def _tell_mismatches(phones: list[str], vocabulary: Vocabulary, language: Language) -> None:
    """A dictionary or language model that is meant for another gives nonsense and no error."""
    heard = set(language.words)
    words = [word for word in vocabulary.lexicon if not (is_noise(word) or is_silence(word))]
    if lost := [word for word in words if word not in heard]:
        log.warning(
            f"{len(lost):,} of the dictionary's {len(words):,} words, such as "
            f"{', '.join(lost[:5])}, cannot be recognised: the language model lacks them, or "
            "their phones are unknown to the model"
        )
    if foreign := vocabulary.phones[len(phones) :]:
        log.warning(
            f"{len(foreign):,} of the dictionary's phones, such as {', '.join(foreign[:5])}, were "
            "not in the training speech, so the most similar ones stand in for them"
        )
