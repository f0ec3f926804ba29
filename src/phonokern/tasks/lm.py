"""Estimate a language model from text, and measure it."""

import gzip
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.output import check_output, write_output
from phonokern.core.types import StrPath
from phonokern.corpus.librispeech import TRANSCRIPT_LIST
from phonokern.corpus.records import Corpus
from phonokern.evaluation.references import read_reference
from phonokern.evaluation.tokens import WordSplitter
from phonokern.formats import limits
from phonokern.formats.arpa import dump_arpa
from phonokern.formats.audio import AUDIO_SUFFIXES
from phonokern.formats.label_sets import LabelSets
from phonokern.formats.records import Lexicon, NgramModel
from phonokern.formats.text import filled_lines, read_text
from phonokern.lexicon.dictionary import prepare_dictionary
from phonokern.ngram.kneser_ney import UNKNOWN, estimate_ngrams
from phonokern.ngram.perplexity import Perplexity, perplexity

_HOLD_OUT_EVERY, _MAX_HELD_OUT = 10, 5000
_NOT_PLAIN_TEXT = (
    *(".fileids", ".transcription", ".trn", ".scp", ".csv", ".tsv", TRANSCRIPT_LIST),
    *(".textgrid", ".eaf", ".ctm", ".mlf", *AUDIO_SUFFIXES),
)


@dataclass(frozen=True)
class LanguageModelSummary:
    """The result of `lm`. `str` gives it as text.

    Attributes
    ----------
    model : NgramModel
        The n-grams that were written.
    sentences : int
        The number of training sentences.
    words : int
        The number of running words in them.
    unknown_words : int
        The number of those that the dictionary lacks.
    perplexity : Perplexity or None
        None if there was too little text to hold any out.
    held_out : bool
        True if the perplexity is that of a second model, made without the sentences measured. False
        if it was measured on a test text.
    problems : tuple[Problem, ...]
        The files that could not be used.
    """

    model: NgramModel
    sentences: int
    words: int
    unknown_words: int
    perplexity: Perplexity | None
    held_out: bool
    problems: tuple[Problem, ...]

    def __str__(self) -> str:
        sizes = (f"{len(level.log10):,} {n}-grams" for n, level in enumerate(self.model.orders, 1))
        lines = [f"{self.sentences:,} sentences, {self.words:,} words: {', '.join(sizes)}."]
        if self.unknown_words:
            lines.append(f"{self.unknown_words:,} words not in the dictionary became {UNKNOWN}.")
        if (measured := self.perplexity) is None:
            lines.append("Too few sentences to hold any out for a perplexity.")
        else:
            lines.append(
                f"Perplexity {measured.value:.1f} on {measured.sentences:,} "
                f"{'held-out' if self.held_out else 'test'} sentences, leaving out "
                f"{measured.unknown_words:,} unknown words of {measured.words:,}."
            )
        return "\n".join(lines)


@takes_encoding
def lm(
    text: StrPath | Corpus | LabelSets,
    out: StrPath | None = None,
    *,
    order: int = 3,
    lexicon: StrPath | Lexicon | None = None,
    test: StrPath | Corpus | LabelSets | None = None,
    encoding: str | None = None,
) -> LanguageModelSummary:
    """Estimate a Kneser-Ney n-gram model from text, and write it as ARPA.

    Parameters
    ----------
    text : path-like, Corpus, Annotation or dict
        A file with a sentence on each line, a corpus with transcripts, or labels or transcripts in
        memory.
    out : path-like, optional
        The file to write. It is gzipped if its name ends in .gz.
    order : int, default=3
        The number of words in the longest n-gram.
    lexicon : path-like or Lexicon, optional
        A pronunciation dictionary that fixes the vocabulary. Other words become <unk>.
    test : path-like or Corpus, optional
        Text to measure perplexity on, in the same forms as `text`. Without it, perplexity comes
        from a second model that has sentences held out.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    LanguageModelSummary
        The model, its counts and its perplexity.
    """
    if not 1 <= order <= limits.NGRAM_ORDER:
        raise PhonokernError(f"the order must be from 1 to {limits.NGRAM_ORDER}, not {order}")
    if out is not None:
        check_output(out)
    if lexicon is not None:
        lexicon = prepare_dictionary(lexicon)
    vocabulary = [word for word in lexicon or () if word not in ("<sil>", "<eps>")]
    tokens = WordSplitter(lexicon)
    problems: list[Problem] = []
    sentences = read_sentences(text, tokens, problems)
    test_sentences = None if test is None else read_sentences(test, tokens, problems)

    model = estimate_ngrams(sentences, order, vocabulary)
    if (size := sum(len(level.log10) for level in model.orders)) > limits.NGRAMS:
        raise PhonokernError(
            f"{size:,} n-grams are over the limit of {limits.NGRAMS:,}; choose a lower order"
        )
    measured = (
        perplexity(model, test_sentences)
        if test_sentences
        else _held_out(sentences, order, vocabulary)
    )
    # A no-break space keeps an entry such as `new york` one word in the file.
    written = [word.replace(" ", "\u00a0") for word in model.vocabulary]
    if out is not None:
        data = dump_arpa(replace(model, vocabulary=written))
        write_output(out, gzip.compress(data, 4, mtime=0) if Path(out).suffix == ".gz" else data)
    return LanguageModelSummary(
        model,
        len(sentences),
        sum(map(len, sentences)),
        sum(sentence.count(UNKNOWN) for sentence in sentences) if lexicon else 0,
        measured,
        test_sentences is None,
        tuple(problems),
    )


def read_sentences(
    source: StrPath | Corpus | LabelSets,
    tokens: Callable[[str], list[str]],
    problems: list[Problem],
) -> list[list[str]]:
    """Read the text that a language model is estimated from.

    Parameters
    ----------
    source : path or Corpus
        A file with a sentence on each line, or a corpus with transcripts.
    tokens : callable
        Cuts a sentence into words.
    problems : list of Problem
        Gains what a corpus left out.

    Returns
    -------
    list of list of str
    """
    lines: Iterable[str]
    if not isinstance(source, str | PathLike) or _is_corpus(Path(source)):
        corpus = read_reference(source)
        problems += corpus.problems
        lines = (one.text or "" for recording in corpus.recordings for one in recording.utterances)
    else:
        lines = (line for _, line in filled_lines(read_text(source)))
    if sentences := [words for line in lines if (words := tokens(line))]:
        return sentences
    raise FileError(
        Path(source) if isinstance(source, str | PathLike) else corpus.root, "holds no words"
    )


def _is_corpus(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith(_NOT_PLAIN_TEXT)


def _held_out(sentences: list[list[str]], order: int, vocabulary: list[str]) -> Perplexity | None:
    every = max(_HOLD_OUT_EVERY, len(sentences) // _MAX_HELD_OUT)
    if len(sentences) < every:
        return None
    kept = (words for number, words in enumerate(sentences, 1) if number % every)
    return perplexity(estimate_ngrams(kept, order, vocabulary), sentences[every - 1 :: every])
