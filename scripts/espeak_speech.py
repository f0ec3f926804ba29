"""Speech in many languages from espeak-ng's library, with the time of each phone.

The texts are made-up words and numbers, which each language reads by its own rules.
"""

import ctypes
import ctypes.util
from itertools import pairwise

import numpy as np
import soxr

RATE = 16000
LATIN_SCRIPT = (
    "af az ca cs cy da de es es-419 et eu fi fr-fr ga gd gn haw hr ht hu id is it ku lb lt lv mi "
    "ms mt nb nci nl om pap pl pt pt-br qu quc ro sk sl sq sv sw tk tn tr uz vi"
)
OTHER_SCRIPTS = "am ar bg bn cmn el fa gu hi hy ka kk kn ko ml mr ne ru ta te uk ur yue"
VOICES = "m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5 klatt klatt2 klatt3 klatt4 Annie linda steph grandma"
ONSETS = "p t k b d g m n l r s " * 3 + "f v z h j w y c q x ch sh ts ny ng gn ll rr mb nd tr kw pl"
VOWELS = "a a a a e e i i i o o u u aa ii uu ee oo ai au ia ua y"
CODAS = "n m r l s t k p ng"

_SYNCHRONOUS, _IPA_EVENTS, _PHONEME_EVENT, _UTF8 = 2, 3, 7, 1
_SPEED, _PITCH, _PITCH_RANGE = 1, 3, 4
_SILENT = 0.004  # of the peak
_LONGEST_CLOSURE = 0.14  # seconds
_STOPS = "pbtdʈɖcɟkɡgqʔ"


class _Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("type", "id", "place", "length", "ms", "sample")),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event)
)


class Espeak:
    """The library. A process may have only one."""

    def __init__(self):
        name = ctypes.util.find_library("espeak-ng")
        if name is None:
            raise SystemExit("espeak-ng's library is not installed")
        self._library = ctypes.CDLL(name)
        self._rate = self._library.espeak_Initialize(_SYNCHRONOUS, 0, None, _IPA_EVENTS)
        self._callback = _Callback(self._receive)
        self._library.espeak_SetSynthCallback(self._callback)

    def random_utterance(self, rng):
        """Samples at 16 kHz, the phones that tile them ("" is a pause), and their edges in s."""
        while True:
            latin = rng.random() < 0.8
            language = rng.choice((LATIN_SCRIPT if latin else OTHER_SCRIPTS).split())
            count = rng.choice([1, 3, 6, 10])
            words = [_made_up(rng) if latin else str(rng.integers(120)) for _ in range(count)]
            text = " ".join(word + "," * (rng.random() < 0.1) for word in words)
            self._library.espeak_SetVoiceByName(f"{language}+{rng.choice(VOICES.split())}".encode())
            for setting, span in {
                _SPEED: (100, 210),
                _PITCH: (25, 80),
                _PITCH_RANGE: (30, 95),
            }.items():
                self._library.espeak_SetParameter(setting, int(rng.integers(*span)), 0)
            samples, events = self._spoken(text + rng.choice([".", "?", ","]))
            # A name in brackets is a switch to another language, and "?" has no IPA.
            if events and samples.any() and not any(set(name) & set("()?") for _, name in events):
                return _with_closures(samples, events, rng.uniform(0.05, 0.5))

    def _spoken(self, text):
        self._blocks, self._events = [], []
        data = text.encode()
        self._library.espeak_Synth(data, len(data) + 1, 0, 1, 0, _UTF8, None, None)
        samples = np.concatenate([np.zeros(1), *self._blocks]).astype(np.float32) / 32768
        return soxr.resample(samples, self._rate, RATE), self._events

    def _receive(self, samples, count, events):
        if count > 0:
            self._blocks.append(np.ctypeslib.as_array(samples, (count,)).copy())
        place = 0
        while (event := events[place]).type:
            if event.type == _PHONEME_EVENT:
                name = event.name.decode(errors="ignore").strip(".#^`-")
                self._events.append((event.sample / self._rate, name.replace("\u0361", "")))
            place += 1
        return 0


def _made_up(rng):
    def part(options, share):
        return rng.choice(options.split()) * int(rng.random() < share)

    syllables = range(rng.integers(1, 4))
    return "".join(part(ONSETS, 0.88) + part(VOWELS, 1) + part(CODAS, 0.2) for _ in syllables)


def _with_closures(samples, events, margin):
    """espeak-ng times a stop from its release, and counts a silence with the phone before it."""
    samples = np.pad(samples, round(margin * RATE))
    audible = np.flatnonzero(np.abs(samples) > _SILENT * np.abs(samples).max()) / RATE
    marks = [(time + margin, name) for time, name in events] + [(len(samples) / RATE, "")]
    phones, edges = [""], [0.0]
    marks = [mark for mark in marks if mark[1] != "ʲ"]  # the end of the consonant before it
    for (start, name), (end, _) in pairwise(marks):
        heard = audible[slice(*np.searchsorted(audible, [start, end]))]
        if not any(map(str.isalpha, name)) or end - start < 0.01 or not len(heard):
            continue
        if phones[-1] == "":  # the silence before this phone
            longest = _LONGEST_CLOSURE if name[0] in _STOPS else 0.03
            if len(phones) > 1 and heard[0] - edges[-1] < longest:
                phones.pop()
                start = edges.pop()
                start = start if name[0] in _STOPS else heard[0]
            else:
                start = heard[0]
        phones += [name, ""]
        edges += [start, heard[-1]]
    return samples, phones, np.array([*edges, len(samples) / RATE])
