"""Phone HMMs: their shape, and which acoustic state each one uses in which context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array

SILENCE, FILLER = 0, 1  # the first two phones of every model
INNER, INITIAL, FINAL, ALONE = range(4)  # a phone's position in its word; ALONE = INITIAL | FINAL
# The columns of a context. STATE_INDEX numbers the states within one phone, from 0.
LEFT, RIGHT, POSITION, PHONE, STATE_INDEX = range(5)
STATE_COUNT_RANGE = (3, 5)  # the states per phone that a user may choose


class Topology(NamedTuple):
    steps: int = 3
    skips: bool = False  # a state may be jumped over
    back_jumps: bool = False  # a state may return to the one before it

    @property
    def states_per_phone(self) -> int:
        """The field `steps`, under the name that the rest of the code uses."""
        return self.steps

    @property
    def stride(self) -> int:
        """The frames in one time step."""
        return 3 if self == CHAIN else 1

    @property
    def first_exit(self) -> int:
        """The earliest step from which a phone may be left."""
        return 0 if self == CHAIN else self.states_per_phone - 1


# The network's chain topology: one state for a phone's first output frame, and one for the rest.
CHAIN = Topology(2)


class Tying(NamedTuple):
    """Decision trees from a context to an acoustic state. A link below 0 is the state ~link."""

    roots: Array  # (phones, steps) links
    nodes: Array  # (n, 4): the column asked about, the question, the links for yes and for no
    questions: Array  # (questions, max(phones, 4)) bool: the values that answer yes


@compiled
def tied_state(tying: Tying, context: Array) -> int:
    link = tying.roots[context[PHONE], context[STATE_INDEX]]
    while link >= 0:
        yes = tying.questions[tying.nodes[link, 1], context[tying.nodes[link, 0]]]
        link = tying.nodes[link, 2 if yes else 3]
    return ~link


@compiled
def _tied_states(tying: Tying, contexts: Array) -> Array:
    states = np.empty(len(contexts), np.int32)
    for frame in range(len(contexts)):
        states[frame] = tied_state(tying, contexts[frame])
    return states


@dataclass(frozen=True)
class Hmm:
    topology: Topology
    tying: Tying
    state_phones: Array  # (states,) the phone that each acoustic state belongs to
    stay: Array  # (states,) the probability of a self-loop

    @classmethod
    def monophones(cls, phone_count: int, topology: Topology) -> Self:
        """One state for each step of each phone, numbered phone * steps + step."""
        states = np.arange(phone_count * topology.states_per_phone, dtype=np.int32)
        tying = Tying(
            ~states.reshape(phone_count, -1),
            np.empty((0, 4), np.int32),
            np.empty((0, max(phone_count, 4)), np.bool_),
        )
        return cls(
            topology,
            tying,
            states // topology.states_per_phone,
            np.full(len(states), 0.7, np.float32),
        )

    @property
    def state_count(self) -> int:
        return len(self.stay)

    @property
    def phone_count(self) -> int:
        return len(self.tying.roots)

    def states(self, contexts: Array) -> Array:
        """The acoustic state of each row of (frames, 5) contexts."""
        return _tied_states(self.tying, np.ascontiguousarray(contexts, np.int32))

    def context_classes(self, column: int) -> Array:
        """For each phone, the first phone that no question about `column` tells from it."""
        asked = np.unique(self.tying.nodes[self.tying.nodes[:, 0] == column, 1])
        first: dict[bytes, int] = {}
        answers = self.tying.questions[asked, : self.phone_count].T
        return np.array([first.setdefault(a.tobytes(), p) for p, a in enumerate(answers)], np.int32)

    def with_stand_ins(self, stand_ins: Sequence[int]) -> Self:
        """Further phones, each of which borrows the states of a known one."""
        roots, nodes, questions = self.tying
        phones = np.append(np.arange(len(roots)), stand_ins).astype(np.int32)
        answers = np.zeros((len(questions), max(len(phones), 4)), np.bool_)
        answers[:, : questions.shape[1]] = questions
        answers[:, : len(phones)] = questions[:, phones]
        return replace(self, tying=Tying(roots[phones], nodes, answers))

    def with_durations(self, frames: Array, visits: Array) -> Self:
        """Self-loop probabilities from how long each state lasted, smoothed towards 0.7."""
        stay = (frames - visits + 7) / (frames + 10)
        return replace(self, stay=stay.clip(0.05, 0.98).astype(np.float32))

    def to_arrays(self) -> Arrays:
        return {
            "topology": np.array(self.topology, np.int32),
            **self.tying._asdict(),
            "state_phones": self.state_phones,
            "stay": self.stay,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        states_per_phone, skips, back_jumps = checked(arrays, "topology", np.int32, (3,)).tolist()
        stay = checked(arrays, "stay", np.float32, (None,), (1e-3, 1 - 1e-3))
        nodes = checked(arrays, "nodes", np.int32, (None, 4))
        roots = checked(
            arrays, "roots", np.int32, (None, states_per_phone), (-len(stay), len(nodes) - 1)
        )
        questions = checked(arrays, "questions", np.bool_, (None, max(len(roots), 4)))
        columns, asked, links = nodes[:, 0], nodes[:, 1], nodes[:, 2:]
        onward = (links > np.arange(len(nodes))[:, None]) & (links < len(nodes))  # so no cycles
        topology = Topology(states_per_phone, bool(skips), bool(back_jumps))
        if not (
            (topology == CHAIN or STATE_COUNT_RANGE[0] <= states_per_phone <= STATE_COUNT_RANGE[1])
            and len(roots) > FILLER
            and np.isin(columns, (LEFT, RIGHT, POSITION)).all()
            and ((asked >= 0) & (asked < len(questions))).all()
            and (onward | ((links < 0) & (links >= -len(stay)))).all()
        ):
            raise ValueError("the decision tree is inconsistent")
        phones = checked(arrays, "state_phones", np.int32, stay.shape, (0, len(roots) - 1))
        return cls(topology, Tying(roots, nodes, questions), phones, stay)
