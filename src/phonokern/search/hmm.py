"""Phone HMMs: their shape, and which tied state each one uses in which context.

A context is a row of five integers: the phones to the LEFT and RIGHT, the POSITION in the word, the
PHONE itself, and the STATE_INDEX within its HMM.
"""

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
    """The shape of each phone's left-to-right HMM.

    Attributes
    ----------
    steps : int
        The number of states in a phone. `train` takes from 3 to 5.
    skips : bool
        Whether a state may be jumped over.
    back_jumps : bool
        Whether a state may return to the one before it.
    """

    steps: int = 3
    skips: bool = False
    back_jumps: bool = False

    @property
    def states_per_phone(self) -> int:
        """The field `steps`, under the name that the rest of the code uses."""
        return self.steps

    @property
    def stride(self) -> int:
        """The input frames in one output frame, which is one row of the score matrix."""
        return 3 if self == CHAIN else 1

    @property
    def first_exit(self) -> int:
        """The lowest state index from which a phone may be left."""
        return 0 if self == CHAIN else self.states_per_phone - 1


# The network's chain topology: one state for a phone's first output frame, and one for the rest.
CHAIN = Topology(2)


class Tying(NamedTuple):
    """Decision trees from a context to a tied state.

    A link of 0 or more is a row of `nodes`, and one below 0 is the state `~link`.

    Attributes
    ----------
    roots : ndarray of shape (phones, states per phone)
        The link at the top of each tree.
    nodes : ndarray of shape (n, 4)
        The context's column asked about, the question, and the links for yes and for no.
    questions : ndarray of bool, of shape (questions, max(phones, 4))
        The phones or positions for which each question's answer is yes.
    """

    roots: Array
    nodes: Array
    questions: Array


@compiled
def tied_state(tying: Tying, context: Array) -> int:
    """Walk down the decision tree for one context.

    Parameters
    ----------
    tying : Tying
        The trees.
    context : ndarray of shape (5,)
        The context.

    Returns
    -------
    int
        Its tied state.
    """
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
    """The HMMs of all phones, without their emission model.

    Attributes
    ----------
    topology : Topology
        The shape that they share.
    tying : Tying
        The map from contexts to tied states.
    state_phones : ndarray of shape (states,)
        The phone that each tied state belongs to.
    stay : ndarray of shape (states,)
        Each state's self-loop probability.
    """

    topology: Topology
    tying: Tying
    state_phones: Array
    stay: Array

    @classmethod
    def monophones(cls, phone_count: int, topology: Topology) -> Self:
        """Make HMMs that ignore context.

        Parameters
        ----------
        phone_count : int
            The number of phones, with silence and the filler.
        topology : Topology
            The shape of each.

        Returns
        -------
        Hmm
            Its states are numbered `phone * states_per_phone + state_index`.
        """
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
        """The number of tied states."""
        return len(self.stay)

    @property
    def phone_count(self) -> int:
        """The number of phones, with silence and the filler."""
        return len(self.tying.roots)

    def states(self, contexts: Array) -> Array:
        """Look up tied states.

        Parameters
        ----------
        contexts : ndarray of shape (n, 5)
            The contexts.

        Returns
        -------
        ndarray of shape (n,)
            The state of each.
        """
        return _tied_states(self.tying, np.ascontiguousarray(contexts, np.int32))

    def context_classes(self, column: int) -> Array:
        """Group the phones that act alike as neighbours, which keeps graphs small.

        Parameters
        ----------
        column : int
            LEFT or RIGHT.

        Returns
        -------
        ndarray of shape (phones,)
            For each phone, the first phone that no question about that side tells from it.
        """
        asked = np.unique(self.tying.nodes[self.tying.nodes[:, 0] == column, 1])
        first: dict[bytes, int] = {}
        answers = self.tying.questions[asked, : self.phone_count].T
        return np.array([first.setdefault(a.tobytes(), p) for p, a in enumerate(answers)], np.int32)

    def with_stand_ins(self, stand_ins: Sequence[int]) -> Self:
        """Add phones that were not in the training speech.

        Parameters
        ----------
        stand_ins : sequence of int
            For each new phone, the known phone whose states it borrows.

        Returns
        -------
        Hmm
            A copy with the new phones numbered after the known ones.
        """
        roots, nodes, questions = self.tying
        phones = np.append(np.arange(len(roots)), stand_ins).astype(np.int32)
        answers = np.zeros((len(questions), max(len(phones), 4)), np.bool_)
        answers[:, : questions.shape[1]] = questions
        answers[:, : len(phones)] = questions[:, phones]
        return replace(self, tying=Tying(roots[phones], nodes, answers))

    def with_durations(self, frames: Array, visits: Array) -> Self:
        """Estimate the self-loop probabilities, smoothed towards 0.7.

        Parameters
        ----------
        frames, visits : ndarray of shape (states,)
            The frames spent in each state, and the times that it was entered.

        Returns
        -------
        Hmm
            A copy with the new probabilities.
        """
        stay = (frames - visits + 7) / (frames + 10)
        return replace(self, stay=stay.clip(0.05, 0.98).astype(np.float32))

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        return {
            "topology": np.array(self.topology, np.int32),
            **self.tying._asdict(),
            "state_phones": self.state_phones,
            "stay": self.stay,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild stored HMMs, raising ValueError if they are inconsistent.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` gave.

        Returns
        -------
        Hmm
            The HMMs.
        """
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
