"""Chooses the search weights and calibrates the confidences, on speech held out of training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonokern.asr.kernel.confidence import fit_confidence
from phonokern.asr.kernel.decoder import KernelDecoder
from phonokern.asr.kernel.model import KernelRecognizer
from phonokern.asr.language import Language
from phonokern.asr.spelling import letter_ngrams, open_language
from phonokern.asr.store import (
    Chunk,
    example_numbers,
    frame_count,
    keeping,
    sample,
    single_examples,
)
from phonokern.asr.training_data import TrainingData
from phonokern.asr.tuning import clearly_best, held_out_speakers, other_sentences
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import FILLER
from phonokern.search.vocabulary import Vocabulary

_MOST_FRAMES, _HELD_SHARE = 20_000, 1 / 7
_ENOUGH_SPEAKERS = 8  # with fewer, utterances of every speaker are held out instead
_FEWEST_EXAMPLES = 14
_LONGEST_EXAMPLE = 3000  # frames; a recording with phone times is one example, however long
_MOST_OTHER_WORDS = 5000


def held_out_examples(chunks: Sequence[Chunk]) -> set[int]:
    """The numbers of the examples of `chunks` to tune on; none if there are too few."""
    examples = (example for chunk in chunks for example in chunk.examples)
    short = {example.number for example in examples if example.frame_count <= _LONGEST_EXAMPLE}
    if len(short) < _FEWEST_EXAMPLES:
        return set()
    chunks = keeping(chunks, short)
    if len({chunk.speaker for chunk in chunks}) >= _ENOUGH_SPEAKERS:
        speakers = held_out_speakers(chunks)
        chosen = [chunk for chunk in chunks if chunk.speaker in speakers]
    else:
        chosen = sample(chunks, round(_HELD_SHARE * frame_count(chunks)))
    return example_numbers(chosen)


def tuned(
    recognizer: KernelRecognizer,
    held: Sequence[Chunk],
    data: TrainingData,
    text: Sequence[Sequence[str]],
) -> KernelRecognizer:
    """Recognise the held-out speech as if it were new, and learn from the errors.

    Parameters
    ----------
    recognizer : KernelRecognizer
        Its machine has not been trained on `held`.
    held : sequence of Chunk
    data : TrainingData
        The whole corpus.
    text : sequence of sequence of str
        Further sentences in the language.

    Returns
    -------
    KernelRecognizer
        The same with better weights and a fitted calibration.
    """
    others = other_sentences(data, held, text)
    singles = [
        (single, data.sentences[example.number])
        for example, single in single_examples(sample(held, _MOST_FRAMES))
        if data.sentences[example.number]
    ]
    if not (singles and any(others)):
        return recognizer
    try:
        decoder = _decoder(recognizer, data, others)
    except PhonokernError:  # phone times alone, and no word to recognise
        return recognizer
    scale, penalty = recognizer.weights
    trials = [SearchWeights(scale * factor, penalty) for factor in (1, 0.75, 1.3)]
    found = list(parallel_map(_trials, singles, decoder, trials, title="Tuning on held-out speech"))
    best = clearly_best(np.array([[errors for errors, _, _ in own] for own in found]))
    evidence = [row for own in found for row in own[best][1]]
    calibration = fit_confidence(evidence, [right for own in found for right in own[best][2]])
    return replace(recognizer, weights=trials[best], calibration=calibration)


def _decoder(
    recognizer: KernelRecognizer, data: TrainingData, sentences: Sequence[Sequence[str]]
) -> KernelDecoder:
    known = {word for words in sentences for word in words}
    vocabulary = Vocabulary(data.phones, data.lexicon)
    if recognizer.letter_ngrams:
        language = open_language(data.phones, letter_ngrams(sentences, data.phones[FILLER + 1 :]))
    else:
        # A dictionary of the corpus's words alone will lack those of new speech, so here too.
        used = {word for words in data.sentences for word in words}
        unused = sorted(data.lexicon.keys() - used)
        words = used if len(unused) > 0.1 * len(used) else set()
        words.update(unused[:: 1 + len(unused) // _MOST_OTHER_WORDS])
        language = Language.of_words(vocabulary, estimate_ngrams(sentences, 3, words))
    return KernelDecoder.of(recognizer, language, vocabulary.stand_ins, known, {})


def _trials(
    job: tuple[Chunk, list[str]], decoder: KernelDecoder, trials: list[SearchWeights]
) -> list[tuple[int, list[Array], list[bool]]]:
    """For each trial: the errors, each recognised word's evidence, and whether it was right."""
    single, reference = job
    scores = decoder.recognizer.model.scores(next(single.normalised()))
    found = []
    for weights in trials:
        hypothesis, evidence = replace(decoder, weights=weights).decode(scores)
        words = [word.label for word in hypothesis.words]
        edits = Levenshtein.editops(reference, words)
        wrong = {edit.dest_pos for edit in edits if edit.tag != "delete"}
        letter_errors = Levenshtein.distance("".join(reference), "".join(words))
        errors = letter_errors if decoder.language.is_open else len(edits)
        found.append((errors, evidence, [n not in wrong for n in range(len(words))]))
    return found
