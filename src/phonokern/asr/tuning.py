"""Chooses the scale, the word penalty and the Gaussians' share on held-out speakers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonokern.asr.base import TrainingSet
from phonokern.asr.language import SECOND_PRUNING, Language
from phonokern.asr.scorer import Scorer
from phonokern.asr.store import Chunk, example_numbers, sample, single_examples
from phonokern.asr.training_data import TrainingData
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.beam import SearchWeights
from phonokern.search.graph import Expander, Graph
from phonokern.search.vocabulary import Vocabulary

_FRAMES = 40_000
_LONGEST_EXAMPLE = 6000
_MOST_SHARE = 0.15  # of the speech is held out
_MOST_SENTENCES = 20_000
_EVIDENCE = 2.0  # standard errors by which a setting must beat the present one


def held_out_speakers(chunks: Sequence[Chunk]) -> set[int]:
    """The speakers of `chunks` with least speech: two or more if possible, none if they are few."""
    frames = Counter[int]()
    for chunk in chunks:
        frames[chunk.speaker] += chunk.frame_count
    chosen, total = set[int](), 0
    for speaker, count in reversed(frames.most_common()):
        if total + count > _MOST_SHARE * frames.total() or (total >= _FRAMES and len(chosen) > 1):
            break
        chosen.add(speaker)
        total += count
    return chosen


def tuned(scorer: Scorer, held: TrainingSet, transcripts: TrainingData) -> Scorer:
    """Try the neighbouring search weights. One moves only where that clearly saves errors.

    Parameters
    ----------
    scorer : Scorer
        Trained without the held-out speakers.
    held : TrainingSet
        Their speech.
    transcripts : TrainingData
        The words of the whole corpus.

    Returns
    -------
    Scorer
        The same model with the best weights.
    """
    others = other_sentences(transcripts, held.chunks)
    chunks = sample(held.chunks, _FRAMES)
    references = {
        example.number: words
        for chunk in chunks
        for example in chunk.examples
        if (words := transcripts.sentences[example.number])
        and example.frame_count <= _LONGEST_EXAMPLE
    }
    if not references or not any(others):
        return scorer
    vocabulary = Vocabulary(transcripts.phones, transcripts.lexicon)
    ngrams = estimate_ngrams(others, 3, {word for words in references.values() for word in words})
    try:
        language = Language.of_words(vocabulary, ngrams)
    except PhonokernError:  # phone times alone, and no word to recognise
        return scorer
    expand = Expander(scorer.hmm.with_stand_ins(vocabulary.stand_ins))
    graph = expand(language.phones, all_states=True)
    singles = [single for one, single in single_examples(chunks) if one.number in references]
    trials = _around(scorer)
    shared = (replace(held, chunks=[]), trials, language, graph, references)
    errors = np.array(
        list(parallel_map(_errors, singles, *shared, title="Tuning on held-out speakers"))
    )
    return trials[clearly_best(errors)]


def other_sentences(
    data: TrainingData, held: Sequence[Chunk], text: Sequence[Sequence[str]] = ()
) -> list[Sequence[str]]:
    """For a language model to tune with: a sample of `text`, and of `data` outside `held`."""
    numbers = example_numbers(held)
    others = [*(words for n, words in enumerate(data.sentences) if n not in numbers), *text]
    return others[:: 1 + len(others) // _MOST_SENTENCES]


def clearly_best(errors: Array) -> int:
    """The best column of (utterances, trials) `errors`; 0 unless another clearly beats that."""
    saved = errors[:, :1] - errors
    return int((saved.sum(axis=0) - _EVIDENCE * np.sqrt((saved**2).sum(axis=0))).argmax())


def _around(scorer: Scorer) -> list[Scorer]:
    """The scorer itself, then a change each way in each setting."""
    (scale, penalty), share = scorer.weights, scorer.gaussian_share
    settings = [
        (scale, penalty, share),
        (scale * 1.3, penalty, share),
        (scale / 1.3, penalty, share),
        (scale, penalty + 1.5, share),
        (scale, penalty - 1.5, share),
        (scale * 1.2, penalty, share / 3),
        (scale / 1.5, penalty, share * 3),
    ]
    return [
        replace(scorer, weights=SearchWeights(*row[:2]), gaussian_share=row[2]) for row in settings
    ]


def _errors(
    single: Chunk,
    data: TrainingSet,
    trials: list[Scorer],
    language: Language,
    graph: Graph,
    references: dict[int, list[str]],
) -> Array:
    """The word errors of each trial on a chunk of one example."""
    frames = data.system.frames(next(single.normalised()), data.transforms[single.speaker])
    network, gaussian = (
        np.concatenate(list(alone.blocks(frames, graph.states)))
        for alone in (replace(trials[0], gmm=None), replace(trials[0], model=None))
    )
    errors = []
    for trial in trials:
        scores = network + np.float32(trial.gaussian_share) * gaussian
        path = language.search(graph, [scores], trial.weights, SECOND_PRUNING).best_path()
        heard = [language.words[word.number] for word in path.words()]
        errors.append(Levenshtein.distance(references[single.examples[0].number], heard))
    return np.array(errors)
