"""Which utterances an aligner has learned from, by hashes that it stores.

Moving or renaming a recording keeps its hashes, and any correction changes them.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from phonokern.alignment.excerpts import TrainingExcerpt, whole_utterances
from phonokern.corpus.phone_times import marked_phones
from phonokern.corpus.records import Corpus, Recording

_SAMPLES, _SAMPLE_BYTES = 16, 8192  # from along a file, which tell it from any other recording


def unseen_utterances(
    corpus: Corpus, seen: Iterable[int]
) -> tuple[dict[int, TrainingExcerpt], set[int]]:
    """Find the utterances that are new to an aligner.

    Format 1 hashed a recording's name in place of its audio. Such a hash counts where it fits only
    one utterance, and is then replaced, so that it cannot hide a namesake later.

    Parameters
    ----------
    corpus : Corpus
        The training data.
    seen : iterable of int
        The aligner's hashes.

    Returns
    -------
    unseen : dict of int to TrainingExcerpt
        The new utterances, by their hashes.
    seen : set of int
        The hashes to keep.
    """
    audio = {id(recording): _audio_hash(recording) for recording in corpus.recordings}
    utterances, known = whole_utterances(corpus), set(seen)
    keys = [_hash((audio[id(one.recording)], one.segment.channel), one) for one in utterances]
    by_name = [_hash(one.recording.path.stem, one) for one in utterances]
    namesakes = Counter(by_name)
    for key, old in zip(keys, by_name, strict=True):
        if old in known and namesakes[old] == 1:
            known.add(key)
    unseen = {key: one for key, one in zip(keys, utterances, strict=True) if key not in known}
    return unseen, known - namesakes.keys()


def seen_hash(*facts: object) -> int:
    """The entry of `Aligner.seen` for what these `facts` describe. It fits in an int64."""
    return int.from_bytes(hashlib.sha256(ascii(facts).encode()).digest()[:7])


def _hash(source: object, excerpt: TrainingExcerpt) -> int:
    one = excerpt.utterance
    phones = marked_phones(excerpt.recording, one)
    times = [(round(phone.start, 4), round(phone.end, 4), phone.label) for phone in phones]
    return seen_hash(source, round(one.start, 4), round(one.end, 4), one.text, times)


def _audio_hash(recording: Recording) -> object:
    if recording.audio:
        return recording.audio.digest
    # A file that cannot be opened is reported when its audio is read.
    with suppress(OSError), recording.path.open("rb") as file:
        found, size = hashlib.sha256(), recording.path.stat().st_size
        for place in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(place)
            found.update(file.read(_SAMPLE_BYTES))
        return found.hexdigest()
    return str(recording.path)
