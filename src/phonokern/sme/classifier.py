"""The SME classifier: one phone classifier for each state of a phone."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.stored import Arrays, checked, json_array, json_value, nested, part
from phonokern.core.types import Array
from phonokern.sme.centres import section_centres, state_templates
from phonokern.sme.merging import by_mean
from phonokern.sme.partition import CLASS_STATES, NO_STATE
from phonokern.sme.settings import WINDOWS, SmeSettings
from phonokern.sme.state_classifier import StateClassifier
from phonokern.sme.views import mapped, phone_maps
from phonokern.sme.windows import Windows, stacked

_MAX_GATE_ROWS = 12_000  # states overlap so much that most rows become support vectors
_FEEDBACK_WINDOWS = 2
# A frame's probabilities depend on no frames further from it than this.
MAX_CONTEXT_FRAMES = max(WINDOWS) // 2 + _FEEDBACK_WINDOWS * max(WINDOWS)


@dataclass(frozen=True)
class SmeClassifier:
    """The start-middle-end (SME) classifier of windows of frames.

    Attributes
    ----------
    settings : SmeSettings
        The model's settings.
    maps : ndarray of shape (n_states, n_phones or 1, window * n_coefficients, n_features)
        The linear map from a stacked window to a feature vector, for each state and each phone's
        centres.
    state_classifiers : list of StateClassifier
        The phone classifier of each state.
    gate : StateClassifier or None
        The classifier of states, if `settings.gate` is set.
    first : SmeClassifier or None
        A first pass on plain stacked frames, to choose centres or to feed scores back.
    """

    settings: SmeSettings
    maps: Array
    state_classifiers: list[StateClassifier]
    gate: StateClassifier | None
    first: "SmeClassifier | None"

    @classmethod
    def fit(cls, windows: Windows, phone_count: int, settings: SmeSettings) -> Self:
        """Train the classifier.

        Parameters
        ----------
        windows : Windows
            The labelled training windows, from `cut_windows`.
        phone_count : int
            The number of phones, including any without training windows.
        settings : SmeSettings
            The model's settings.

        Returns
        -------
        SmeClassifier
            The trained classifier.

        Raises
        ------
        PhonokernError
            If there are too few windows.
        """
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
        first, centre_phones, history = None, windows.phones, _no_history(len(windows))
        if _needs_first_pass(settings):
            first = cls.fit(windows, phone_count, _first_pass_settings(settings))
            predictions, history = _cross_validated_first_pass(
                windows, states, phone_count, settings
            )
            centre_phones = predictions if settings.centres == "first_pass" else centre_phones
        state_classifiers = [
            _fit_state(
                windows[own], centre_phones[own], history[own], maps[state], phone_count, settings
            )
            for state, own in enumerate(members)
        ]
        return cls(settings, maps, state_classifiers, _fit_gate(windows, states, settings), first)

    def probabilities(self, frames: Array, rows: Array) -> Array:
        """Compute each phone's probability, given that the window is in each state.

        Parameters
        ----------
        frames : ndarray of shape (n_frames, n_coefficients)
            Consecutive feature frames.
        rows : ndarray of shape (n_windows,)
            The index in `frames` of each window's middle frame.

        Returns
        -------
        ndarray of shape (n_windows, n_states, n_phones)
            With centres="hypothesis" each comes from its own phone's centres, and they do not sum
            to 1.
        """
        windows = stacked(frames, rows, self.settings.window)
        history = _history(self.first, frames, rows, self.settings)
        predictions = np.zeros((len(rows), self.settings.states), np.int64)
        if self.first and self.settings.centres == "first_pass":
            predictions = self.first.probabilities(frames, rows).argmax(axis=2)
        probabilities = np.zeros(
            (len(rows), self.settings.states, self.state_classifiers[0].class_count), np.float32
        )
        for state, classifier in enumerate(self.state_classifiers):
            if self.settings.centres != "hypothesis":
                probabilities[:, state] = self.with_centres(
                    state, predictions[:, state], windows, history
                )
                continue
            for phone in classifier.classes:
                hypothesised = self.with_centres(state, np.full(len(rows), phone), windows, history)
                probabilities[:, state, phone] = hypothesised[:, phone]
        return probabilities

    def with_centres(
        self, state: int, centre_phones: Array, windows: Array, history: Array | None = None
    ) -> Array:
        """Classify windows in one state, with the centres of given phones.

        Parameters
        ----------
        state : int
            The state whose classifier is used.
        centre_phones : ndarray of shape (n_windows,)
            The phone whose centres each window gets. It is ignored where one map serves all phones.
        windows : ndarray of shape (n_windows, window * n_coefficients)
            Stacked frames.
        history : ndarray of shape (n_windows, 2 * n_phones), optional
            The first pass's scores of earlier windows, if `settings.feedback` is set.

        Returns
        -------
        ndarray of shape (n_windows, n_phones)
            The probability of each phone.
        """
        vectors = _vectors(windows, self.maps[state], centre_phones, history)
        return self.state_classifiers[state].probabilities(vectors)

    def state_probabilities(self, frames: Array, rows: Array) -> Array:
        """Compute the probability that each window is in each state.

        Parameters
        ----------
        frames : ndarray of shape (n_frames, n_coefficients)
            Consecutive feature frames.
        rows : ndarray of shape (n_windows,)
            The index in `frames` of each window's middle frame.

        Returns
        -------
        ndarray of shape (n_windows, n_states)
            The gate's probabilities, or equal ones if there is no gate.
        """
        if self.gate is None:
            return np.full((len(rows), self.settings.states), 1 / self.settings.states)
        return self.gate.probabilities(stacked(frames, rows, self.settings.window))

    def to_arrays(self) -> Arrays:
        """Convert the classifier for a model file.

        Returns
        -------
        dict of ndarray
            Named arrays that `from_arrays` reads.
        """
        parts = {
            f"state{state}": one.to_arrays() for state, one in enumerate(self.state_classifiers)
        }
        parts |= {"gate": self.gate.to_arrays()} if self.gate else {}
        parts |= {"first": self.first.to_arrays()} if self.first else {}
        settings = json_array(asdict(self.settings))
        return {"settings": settings, "maps": self.maps} | nested(**parts)

    @classmethod
    def from_arrays(cls, arrays: Arrays, phone_count: int, coefficients: int) -> Self:
        """Check stored arrays, and restore the classifier.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` returned.
        phone_count : int
            The number of phones, including any without training windows.
        coefficients : int
            The number of values in a frame.

        Returns
        -------
        SmeClassifier
            The stored classifier.

        Raises
        ------
        ValueError
            If the arrays do not fit each other or the given sizes.
        PhonokernError
            If the stored settings are invalid.
        """
        settings = SmeSettings(**json_value(arrays, "settings"))
        width = settings.window * coefficients
        count = phone_count if settings.centres in ("hypothesis", "first_pass") else 1
        maps = checked(arrays, "maps", np.float32, (settings.states, count, width, None))
        features = maps.shape[3] + settings.feedback * _FEEDBACK_WINDOWS * phone_count
        state_classifiers = [
            StateClassifier.from_arrays(part(arrays, f"state{state}"), phone_count, features)
            for state in range(settings.states)
        ]
        gate = first = None
        if settings.gate:
            gate = StateClassifier.from_arrays(part(arrays, "gate"), settings.states, width)
        if _needs_first_pass(settings):
            first = cls.from_arrays(part(arrays, "first"), phone_count, coefficients)
            if first.settings != _first_pass_settings(settings):
                raise ValueError("the SME model's first pass does not match it")
        return cls(settings, maps, state_classifiers, gate, first)


def _with_state(windows: Windows, settings: SmeSettings) -> Windows:
    """Drop the windows of class SME, unless there are eight states and it is one of them."""
    return windows[CLASS_STATES[settings.states][windows.classes] != NO_STATE]


def _vectors(windows: Array, maps: Array, centre_phones: Array, history: Array | None) -> Array:
    vectors = mapped(windows, maps, centre_phones)
    return vectors if history is None or not history.size else np.hstack([vectors, history])


def _fit_state(
    windows: Windows,
    centre_phones: Array,
    history: Array,
    maps: Array,
    phone_count: int,
    settings: SmeSettings,
) -> StateClassifier:
    def vectors(frames: Array, chosen: Array, shift: int = 0) -> Array:
        rows = stacked(frames, windows.rows[chosen] + shift, settings.window)
        return _vectors(rows, maps, centre_phones[chosen], history[chosen])

    def augment(chosen: Array) -> list[Array]:
        shifted = [vectors(windows.frames, chosen, shift) for shift in (-1, 1)]
        return shifted + [vectors(frames, chosen) for frames in windows.warped]

    plain = vectors(windows.frames, np.arange(len(windows)))
    return StateClassifier.fit(plain, windows.phones, phone_count, settings, augment)


def _fit_gate(windows: Windows, states: Array, settings: SmeSettings) -> StateClassifier | None:
    if not settings.gate:
        return None
    chosen = np.random.default_rng(0).permutation(len(windows))[:_MAX_GATE_ROWS]
    vectors = stacked(windows.frames, windows.rows[chosen], settings.window)
    return StateClassifier.fit(
        vectors, states[chosen], settings.states, SmeSettings(centres="none", C=1)
    )


def _needs_first_pass(settings: SmeSettings) -> bool:
    return settings.feedback or settings.centres == "first_pass"


def _first_pass_settings(settings: SmeSettings) -> SmeSettings:
    return replace(
        settings, centres="none", reduction="none", virtual=False, feedback=False, gate=False
    )


def _cross_validated_first_pass(
    windows: Windows, states: Array, phone_count: int, settings: SmeSettings
) -> tuple[Array, Array]:
    """Two-fold predictions and history, so that they have the errors of unseen data."""
    if len(windows) < 2:
        raise PhonokernError("there are too few SME windows for a first pass")
    predictions, histories = [], []
    halves = np.array_split(np.argsort(windows.speakers, kind="stable"), 2)
    for own, other in (halves, halves[::-1]):
        first = SmeClassifier.fit(windows[other], phone_count, _first_pass_settings(settings))
        probabilities = first.probabilities(windows.frames, windows.rows[own])
        predictions.append(probabilities[np.arange(len(own)), states[own]].argmax(axis=1))
        histories.append(_history(first, windows.frames, windows.rows[own], settings))
    original_order = np.argsort(np.concatenate(halves))
    return np.concatenate(predictions)[original_order], np.concatenate(histories)[original_order]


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
