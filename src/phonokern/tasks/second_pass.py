"""Westwood's second pass: SVMs decide between a recognised word and its minimal pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log

from phonokern.classification.model import SegmentClassifier
from phonokern.classification.normalisation import SpeakerWarp
from phonokern.corpus.records import Recording, Utterance
from phonokern.formats.records import Interval, Lexicon

_CLASSIFIER_WEIGHT = 0.5  # below 1, as the first pass has already counted the same sound


@dataclass(frozen=True)
class SecondPass:
    """Revises recognised words by the segment classifier.

    Attributes
    ----------
    classifier : SegmentClassifier
    warps : dict of str to SpeakerWarp
        By speaker.
    lexicon : Lexicon
        The dictionary of the first pass.
    """

    classifier: SegmentClassifier
    warps: dict[str, SpeakerWarp]
    lexicon: Lexicon

    def revised(
        self,
        recording: Recording,
        utterance: Utterance,
        words: Sequence[Interval],
        phones: Sequence[Interval],
        posteriors: Sequence[dict[str, float]],
    ) -> tuple[list[Interval], list[Interval]]:
        """Replace each word by a minimal pair of it where the classifier's evidence tips the odds.

        Parameters
        ----------
        recording : Recording
        utterance : Utterance
            The one of its utterances that was recognised.
        words, phones : sequence of Interval
            The first pass's result.
        posteriors : sequence of dict of str to float
            For each word, the probability of every word that may be in its place.

        Returns
        -------
        words, phones : list of Interval
        """
        words, phones = list(words), list(phones)
        if not phones:
            return words, phones
        segments, warp = replace(utterance, phones=tuple(phones)), self.warps[utterance.speaker]
        probabilities = self.classifier.classify(recording, segments, warp).clip(1e-9)
        columns = {label: column for column, label in enumerate(self.classifier.labels)}
        end = 0
        for number, (word, others) in enumerate(zip(words, posteriors, strict=True)):
            first = end
            while end < len(phones) and phones[end].end <= word.end:
                end += 1
            heard, best = [phone.label for phone in phones[first:end]], (0.0, word.label, 0, "")
            for label, place, phone in self._minimal_pairs(heard, others):
                if phone in columns and heard[place] in columns:
                    row = probabilities[first + place]
                    odds = _CLASSIFIER_WEIGHT * log(
                        row[columns[phone]] / row[columns[heard[place]]]
                    )
                    odds += log(others[label] / max(others.get(word.label, 0.0), 1e-9))
                    best = max(best, (odds, label, first + place, phone))
            odds, label, place, phone = best
            if odds > 0 and label != word.label:
                words[number] = word._replace(label=label, confidence=others[label])
                phones[place] = phones[place]._replace(label=phone)
        return words, phones

    def _minimal_pairs(
        self, heard: list[str], words: dict[str, float]
    ) -> Iterator[tuple[str, int, str]]:
        """Each word that differs from `heard` in one phone, with that phone's place and label."""
        for word in words:
            for phones, _ in self.lexicon[word]:
                if len(phones) == len(heard):
                    places = [n for n, phone in enumerate(phones) if phone != heard[n]]
                    if len(places) == 1:
                        yield word, places[0], phones[places[0]]
