"""The largest input that is read. Each limit is far above real use, and is in docs/formats.md."""

from pathlib import Path

from phonokern.core.errors import FileError

AUDIO_HOURS = 24
AUDIO_SAMPLES = 2**31  # of one channel, decoded at a time
AUDIO_RATES = range(1_000, 768_001)
TEXT_BYTES = 128 * 2**20  # transcripts, labels, dictionaries and manifests, after decompression
DATA_BYTES = 2**30  # language models and SVM data, after decompression
LINE_CHARACTERS = 2**24
COMBINING_MARKS = 1_000  # in a row; normalising them takes quadratic time
NGRAMS = 30_000_000
NGRAM_ORDER = 10
FEATURE_INDEX = 2**24
LABEL_SECONDS = 1e7


def check_length(path: Path, seconds: float) -> None:
    """Refuse the recording at `path` if so many `seconds` are over the limit."""
    if seconds > AUDIO_HOURS * 3600:
        raise FileError(path, f"is longer than the limit of {AUDIO_HOURS} hours; split it")
