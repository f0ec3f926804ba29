"""How well, and how fast, English words outside CMUdict are pronounced.

A hundredth of CMUdict's words are held out by a hash of their first five letters, so that a word's
inflections are held out with it. A guess is scored against the nearest of the word's entries.
"""

import argparse
import time
import zlib

from rapidfuzz.distance import Levenshtein

from phonokern.formats.records import Pronunciation
from phonokern.lexicon.english_g2p import JointSequenceModel, cmudict_entries
from phonokern.lexicon.g2p import G2P

_FOLDS = {"test": 0, "development": 1}


def _errors(guesses, references, stress):
    """The phone error of the first guess, and the shares of words with it or any guess right."""
    edits = phones = first = anywhere = 0
    for word, said in references.items():
        right, found = (
            [tuple(p if stress else p.rstrip("012") for p in way) for way in ways]
            for ways in (said, guesses[word] or [()])
        )
        distance, length = min((Levenshtein.distance(found[0], way), len(way)) for way in right)
        edits, phones = edits + distance, phones + length
        first, anywhere = first + (not distance), anywhere + bool(set(found) & set(right))
    return edits / phones, first / len(references), anywhere / len(references)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=_FOLDS, default="test")
    fold = _FOLDS[parser.parse_args().split]
    training, held = [], {}
    for word, phones in cmudict_entries():
        if zlib.crc32(word[:5].encode()) % 100 == fold:
            held.setdefault(word, []).append(phones)
        else:
            training.append((word, phones))
    start = time.process_time()
    model = JointSequenceModel.train(training)
    print(f"{len(held):,} words held out; trained in {time.process_time() - start:.1f} CPU s")
    analogy = G2P({word: [Pronunciation(phones)] for word, phones in reversed(training)})
    systems = {"joint-sequence": model.pronounce, "analogy": lambda word: [analogy.pronounce(word)]}
    for name, pronounce in systems.items():
        start = time.process_time()
        guesses = {word: pronounce(word) for word in held}
        print(f"{name}: {1000 * (time.process_time() - start) / len(held):.1f} ms a word")
        for stress in (True, False):
            figures = "phone error {:.1%}, first guess right {:.1%}, some guess right {:.1%}"
            label = "with stress" if stress else "without"
            print(f"  {label}: " + figures.format(*_errors(guesses, held, stress)))


if __name__ == "__main__":
    main()
