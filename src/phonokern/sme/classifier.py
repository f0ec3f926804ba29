"""The SME classifier: one family of machines for each state of a phone."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.stored import Arrays, checked, json_array, json_value, nested, part
from phonokern.core.types import Array
from phonokern.sme.centres import section_centres, state_templates
from phonokern.sme.learner import Learner
from phonokern.sme.merging import by_mean
from phonokern.sme.partition import CLASS_STATES, NO_STATE
from phonokern.sme.settings import WINDOWS, SmeSettings
from phonokern.sme.views import mapped, phone_maps
from phonokern.sme.windows import Windows, stacked

_MOST_GATE_ROWS = 12_000  # states overlap so much that most rows become support vectors
_FEEDBACK_WINDOWS = 2
# A frame's probabilities depend on no frames further from it than this.
LONGEST_REACH = max(WINDOWS) // 2 + _FEEDBACK_WINDOWS * max(WINDOWS)


@dataclass(frozen=True)
class SmeClassifier:
    settings: SmeSettings
    maps: Array  # (states, phones or 1, window's length, vector's length)
    learners: list[Learner]  # of each state, over the phones
    gate: Learner | None  # over the states
    first: "SmeClassifier | None"  # a plain first pass, to choose centres or to feed scores back

    @classmethod
    def fit(cls, windows: Windows, phone_count: int, settings: SmeSettings) -> Self:
        centres = section_centres(windows, phone_count, settings.clusters)
        templates = state_templates(centres, settings.states, settings.window, settings.pure)
        windows = _with_state(windows, settings).at_most(settings.rows)
        if not len(windows):
            raise PhonokernError("the phones are too short to cut SME windows from")
        states = CLASS_STATES[settings.states][windows.classes]
        members = [states == state for state in range(settings.states)]
        plain = stacked(windows.frames, windows.rows, settings.window)
        maps = np.stack(
            [
                phone_maps(template, plain[own], windows.phones[own], settings)
                for template, own in zip(templates, members, strict=True)
            ]
        )
        first, choices, history = None, windows.phones, _no_history(len(windows))
        if _needs_first_pass(settings):
            first = cls.fit(windows, phone_count, _first_pass_settings(settings))
            guesses, history = _crossed_first_pass(windows, states, phone_count, settings)
            choices = guesses if settings.centres == "first_pass" else choices
        learners = [
            _fit_state(windows[own], choices[own], history[own], maps[state], phone_count, settings)
            for state, own in enumerate(members)
        ]
        return cls(settings, maps, learners, _fit_gate(windows, states, settings), first)

    def probabilities(self, frames: Array, rows: Array) -> Array:
        """(rows, states, phones): each phone's probability, if the window is in that state.

        With centres="hypothesis" each comes from its own phone's centres, and they do not sum to 1.
        """
        windows = stacked(frames, rows, self.settings.window)
        history = _history(self.first, frames, rows, self.settings)
        guesses = np.zeros((len(rows), self.settings.states), np.int64)
        if self.first and self.settings.centres == "first_pass":
            guesses = self.first.probabilities(frames, rows).argmax(axis=2)
        found = np.zeros((len(rows), self.settings.states, self.learners[0].count), np.float32)
        for state, learner in enumerate(self.learners):
            if self.settings.centres != "hypothesis":
                found[:, state] = self.with_centres(state, guesses[:, state], windows, history)
                continue
            for phone in learner.classes:
                tried = self.with_centres(state, np.full(len(rows), phone), windows, history)
                found[:, state, phone] = tried[:, phone]
        return found

    def with_centres(
        self, state: int, choices: Array, windows: Array, history: Array | None = None
    ) -> Array:
        """(windows, phones) from one state's machine, with the centres of the chosen phones."""
        vectors = _vectors(windows, self.maps[state], choices, history)
        return self.learners[state].probabilities(vectors)

    def state_probabilities(self, frames: Array, rows: Array) -> Array:
        """(rows, states); all alike without a gate."""
        if self.gate is None:
            return np.full((len(rows), self.settings.states), 1 / self.settings.states)
        return self.gate.probabilities(stacked(frames, rows, self.settings.window))

    def to_arrays(self) -> Arrays:
        parts = {f"state{state}": one.to_arrays() for state, one in enumerate(self.learners)}
        parts |= {"gate": self.gate.to_arrays()} if self.gate else {}
        parts |= {"first": self.first.to_arrays()} if self.first else {}
        settings = json_array(asdict(self.settings))
        return {"settings": settings, "maps": self.maps} | nested(**parts)

    @classmethod
    def from_arrays(cls, arrays: Arrays, phone_count: int, coefficients: int) -> Self:
        """Raises ValueError, or PhonokernError for its settings, unless the arrays are sound."""
        settings = SmeSettings(**json_value(arrays, "settings"))
        width = settings.window * coefficients
        count = phone_count if settings.centres in ("hypothesis", "first_pass") else 1
        maps = checked(arrays, "maps", np.float32, (settings.states, count, width, None))
        features = maps.shape[3] + settings.feedback * _FEEDBACK_WINDOWS * phone_count
        learners = [
            Learner.from_arrays(part(arrays, f"state{state}"), phone_count, features)
            for state in range(settings.states)
        ]
        gate = first = None
        if settings.gate:
            gate = Learner.from_arrays(part(arrays, "gate"), settings.states, width)
        if _needs_first_pass(settings):
            first = cls.from_arrays(part(arrays, "first"), phone_count, coefficients)
            if first.settings != _first_pass_settings(settings):
                raise ValueError("the SME model's first pass does not match it")
        return cls(settings, maps, learners, gate, first)


def _with_state(windows: Windows, settings: SmeSettings) -> Windows:
    """The windows that have a state: class SME has one only among eight."""
    return windows[CLASS_STATES[settings.states][windows.classes] != NO_STATE]


def _vectors(windows: Array, maps: Array, choices: Array, history: Array | None) -> Array:
    vectors = mapped(windows, maps, choices)
    return vectors if history is None or not history.size else np.hstack([vectors, history])


def _fit_state(
    windows: Windows,
    choices: Array,
    history: Array,
    maps: Array,
    phone_count: int,
    settings: SmeSettings,
) -> Learner:
    def vectors(frames: Array, chosen: Array, shift: int = 0) -> Array:
        rows = stacked(frames, windows.rows[chosen] + shift, settings.window)
        return _vectors(rows, maps, choices[chosen], history[chosen])

    def variants(chosen: Array) -> list[Array]:
        shifted = [vectors(windows.frames, chosen, shift) for shift in (-1, 1)]
        return shifted + [vectors(frames, chosen) for frames in windows.warped]

    plain = vectors(windows.frames, np.arange(len(windows)))
    return Learner.fit(plain, windows.phones, phone_count, settings, variants)


def _fit_gate(windows: Windows, states: Array, settings: SmeSettings) -> Learner | None:
    if not settings.gate:
        return None
    chosen = np.random.default_rng(0).permutation(len(windows))[:_MOST_GATE_ROWS]
    vectors = stacked(windows.frames, windows.rows[chosen], settings.window)
    return Learner.fit(vectors, states[chosen], settings.states, SmeSettings(centres="none", C=1))


def _needs_first_pass(settings: SmeSettings) -> bool:
    return settings.feedback or settings.centres == "first_pass"


def _first_pass_settings(settings: SmeSettings) -> SmeSettings:
    return replace(
        settings, centres="none", reduction="none", virtual=False, feedback=False, gate=False
    )


def _crossed_first_pass(
    windows: Windows, states: Array, phone_count: int, settings: SmeSettings
) -> tuple[Array, Array]:
    """Each half's guesses and history come from the other half, so they err as in use."""
    if len(windows) < 2:
        raise PhonokernError("there are too few SME windows for a first pass")
    guesses, histories = [], []
    halves = np.array_split(np.argsort(windows.speakers, kind="stable"), 2)
    for own, other in (halves, halves[::-1]):
        first = SmeClassifier.fit(windows[other], phone_count, _first_pass_settings(settings))
        found = first.probabilities(windows.frames, windows.rows[own])
        guesses.append(found[np.arange(len(own)), states[own]].argmax(axis=1))
        histories.append(_history(first, windows.frames, windows.rows[own], settings))
    back = np.argsort(np.concatenate(halves))
    return np.concatenate(guesses)[back], np.concatenate(histories)[back]


def _history(
    first: SmeClassifier | None, frames: Array, rows: Array, settings: SmeSettings
) -> Array:
    """The first pass's scores for the windows that end before this one."""
    if first is None or not settings.feedback:
        return _no_history(len(rows))
    earlier = rows[:, None] - settings.window * np.arange(1, _FEEDBACK_WINDOWS + 1)
    distinct, places = np.unique(earlier.clip(0), return_inverse=True)
    scores = by_mean(first.probabilities(frames, distinct))
    weight = np.float32(np.sqrt(frames.shape[1]))  # so that each counts about as much as a frame
    return weight * np.sqrt(scores)[places].reshape(len(rows), _FEEDBACK_WINDOWS * scores.shape[1])


def _no_history(count: int) -> Array:
    return np.empty((count, 0), np.float32)
