"""The search against brute force: every word sequence, scored by a plain dynamic program."""

import itertools
import math

import numpy as np
import pytest

from phonokern.formats.records import NgramModel, Ngrams
from phonokern.search.beam import Search, SearchWeights, force_align
from phonokern.search.grammar import build_grammar
from phonokern.search.graph import Expander
from phonokern.search.hmm import CHAIN, Hmm, Topology, Tying
from phonokern.search.lattice import Lattice
from phonokern.search.phone_graph import transcript_graph, vocabulary_tree
from phonokern.search.token_passing import Pruning

PHONES = 5
WIDE = Pruning(1e4, 100_000, 1e4)
VOCABULARY = ["a", "b", "c", "<s>", "</s>"]


def random_hmm(rng, topology=None):
    """Every root asks one random question about the left, the right or the position."""
    topology = topology or Topology()
    roots = np.arange(PHONES * topology.states_per_phone, dtype=np.int32)
    nodes = np.column_stack([rng.integers(0, 3, len(roots)), roots, ~(2 * roots), ~(2 * roots + 1)])
    questions = rng.random((len(roots), PHONES)) < 0.5
    tying = Tying(roots.reshape(PHONES, -1), nodes.astype(np.int32), questions)
    stay = rng.uniform(0.2, 0.8, 2 * len(roots)).astype(np.float32)
    return Hmm(topology, tying, np.repeat(roots // topology.states_per_phone, 2), stay)


def random_words(rng):
    def variant():
        return tuple(rng.integers(2, PHONES, rng.integers(1, 4)).tolist()), rng.uniform(0.3, 1)

    return [[variant() for _ in range(rng.integers(1, 3))] for _ in range(3)]


def random_ngrams(rng):
    table = {(w,): (-rng.uniform(0.2, 2), -rng.uniform(0, 1)) for w in range(5)}
    for order in (2, 3):
        for history in [k for k in table if len(k) == order - 1 and k[-1] != 4]:
            for word in (0, 1, 2, 4):
                if rng.random() < 0.5:
                    table[*history, word] = (-rng.uniform(0, 3), -rng.uniform(0, 1) * (order < 3))
    orders = []
    for order in (1, 2, 3):
        keys = [k for k in table if len(k) == order]
        values = np.array([table[k] for k in keys], np.float32).reshape(-1, 2)
        orders.append(Ngrams(np.array(keys, np.int32).reshape(-1, order), *values.T))
    return table, NgramModel(VOCABULARY, orders)


def sentence_score(table, words):
    def score(ngram):
        if ngram in table:
            return table[ngram][0]
        return table.get(ngram[:-1], (0, 0))[1] + score(ngram[1:])

    padded = (3, *words, 4)
    return math.log(10) * sum(score(padded[max(0, i - 2) : i + 1]) for i in range(1, len(padded)))


def sound_score(hmm, units, scores):
    """The best timing of one fixed string of (phone, position)."""
    steps, phones = hmm.topology.states_per_phone, [0, *(phone for phone, _ in units), 0]
    contexts = [
        (phones[i], phones[i + 2], position, phone, step)
        for i, (phone, position) in enumerate(units)
        for step in range(steps)
    ]
    states = hmm.states(np.array(contexts))
    moves = np.full((len(states), len(states)), -np.inf)
    for i, state in enumerate(states):
        entering = hmm.topology == CHAIN and i % 2 == 0  # one step only, and then it may leave
        moves[i, i] = -np.inf if entering else math.log(hmm.stay[state])
        targets = [i + 1] + [i + 2] * entering
        targets += [i + 2] * (hmm.topology.skips and i % steps + 2 < steps)
        targets += [i - 1] * (hmm.topology.back_jumps and i % steps > 0)
        moves[i, [t for t in targets if t < len(states)]] = math.log(1 - hmm.stay[state])
    best = np.full(len(states), -np.inf)
    best[0] = scores[0, states[0]]
    for frame in scores[1:]:
        best = (best[:, None] + moves).max(axis=0) + frame[states]
    return best[hmm.topology.first_exit - steps :].max()


def readings(words, room):
    """Every (words, units, weight) of at most `room` phones, pauses included."""
    yield (), (), 0.0
    options = [((), ((0, 3),), 0.0)]
    for word, variants in enumerate(words):
        for phones, probability in variants:
            units = [(p, (i == 0) + 2 * (i == len(phones) - 1)) for i, p in enumerate(phones)]
            options.append(((word,), tuple(units), math.log(probability)))
    for word, units, weight in options:
        if len(units) <= room:
            for more, rest, further in readings(words, room - len(units)):
                yield word + more, units + rest, weight + further


def rhyming_words(rng):
    """They end alike, so the graph shares the edges of their last phones."""
    return [[((*first, 3, 4), rng.uniform(0.3, 1))] for first in ((), (2,), (4,))]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("make_words", [random_words, rhyming_words])
@pytest.mark.parametrize(("topology", "frames"), [(Topology(), 14), (CHAIN, 4)])
def test_recognition_finds_the_brute_force_optimum(seed, make_words, topology, frames):
    rng = np.random.default_rng(seed)
    hmm, words, (table, ngrams) = random_hmm(rng, topology), make_words(rng), random_ngrams(rng)
    scores = rng.normal(0, 6, (frames, hmm.state_count)).astype(np.float32)
    expected = max(
        (
            0.5 * sound_score(hmm, units, scores)
            + (weight + sentence_score(table, said) - 0.3 * len(said)),
            said,
        )
        for said, units, weight in readings(words, 4)
        if units
    )
    tree, leaves = vocabulary_tree(words)
    graph = Expander(hmm)(tree, all_states=True)
    search = Search(graph, SearchWeights(0.5, 0.3), WIDE, build_grammar(ngrams, leaves))
    search.feed(scores[:3])
    search.feed(scores[3:])
    path = search.best_path()
    assert path.score == pytest.approx(expected[0], abs=1e-3)
    assert tuple(span.number for span in path.words()) == expected[1]


@pytest.mark.parametrize(
    ("seed", "topology"),
    list(itertools.product(range(3), [Topology(), Topology(4, True), Topology(3, False, True)])),
)
def test_alignment_finds_the_brute_force_optimum(seed, topology):
    rng = np.random.default_rng(seed)
    hmm, words = random_hmm(rng, topology), random_words(rng)[:2]
    scores = rng.normal(0, 3, (20, hmm.state_count)).astype(np.float32)
    expected = max(
        sound_score(hmm, units, scores) + weight
        for said, units, weight in readings(words, 6)
        if said == (0, 1)
    )
    graph = Expander(hmm)(transcript_graph(words))
    search = Search(graph, SearchWeights(1.0), WIDE)
    search.feed(scores[:, graph.states])
    assert search.best_path().score == pytest.approx(expected, abs=1e-3)


def test_rhyming_words_add_no_edges_between_words():
    hmm = random_hmm(np.random.default_rng(0))
    firsts = itertools.product(range(2, PHONES), repeat=4)
    graph = Expander(hmm)(vocabulary_tree([[((*first, 3, 4), 1.0)] for first in firsts])[0])
    entered = graph.arcs[graph.edges["arc"][graph.edges["arc"] >= 0]]
    assert 0 < (entered["source"] == 0).sum() < 40


def test_contexts_name_the_states_that_were_scored():
    rng = np.random.default_rng(0)
    hmm, words = random_hmm(rng), [[((2, 3), 1.0)], [((4,), 1.0)]] * 300
    scores = rng.normal(0, 3, (6000, hmm.state_count)).astype(np.float32)
    graph = Expander(hmm)(transcript_graph(words))
    search = Search(
        graph, SearchWeights(1.0), WIDE._replace(lattice_beam=0)
    )  # long enough to compact
    search.feed(scores[:, graph.states])
    path = search.best_path()
    states = hmm.states(path.contexts())
    leaves = np.isin(np.arange(1, 6000), path.bounds)
    moves = np.where(leaves, 1 - hmm.stay[states[:-1]], hmm.stay[states[:-1]])
    total = scores[np.arange(6000), states].sum() + np.log(moves).sum()
    assert path.score == pytest.approx(total, rel=1e-4)
    assert [span.number for span in path.words()] == list(range(600))


def test_a_failed_alignment_retries_with_a_wider_beam():
    hmm = Hmm.monophones(PHONES, Topology())
    graph = Expander(hmm)(transcript_graph([[((2, 3, 4), 1.0)]]))
    scores = np.where(hmm.state_phones[graph.states] == 0, 0, -80.0) * np.ones((30, 1))
    tries = []
    path = force_align(graph, lambda: tries.append(1) or [scores])
    assert [span.number for span in path.phones()] == [2, 3, 4]
    assert len(tries) > 1
    assert force_align(graph, lambda: [scores[:8]]) is None


def test_lattice_ranks_sentences_as_brute_force_does():
    """Homophones sound alike, so the language model alone orders them and sets confidence."""
    rng = np.random.default_rng(1)
    hmm, (table, ngrams) = Hmm.monophones(PHONES, Topology()), random_ngrams(rng)
    tree, leaves = vocabulary_tree([[((2,), 1.0)], [((2,), 1.0)], [((3,), 1.0)]])
    scores = np.full((9, hmm.state_count), -40.0)
    scores[np.arange(9), [6, 7, 8, 9, 10, 11, 6, 7, 8]] = 0
    graph = Expander(hmm)(tree, all_states=True)
    search = Search(graph, SearchWeights(1.0), WIDE, build_grammar(ngrams, leaves))
    search.feed(scores)
    lattice, words = Lattice(search, 9), search.best_path().words()
    chances = {
        (a, 2, b): math.exp(sentence_score(table, (a, 2, b))) for a in (0, 1) for b in (0, 1)
    }
    assert lattice.sentences(4) == sorted(chances, key=chances.get, reverse=True)
    first = sum(p for said, p in chances.items() if said[0] == words[0].number)
    share, rivals = first / sum(chances.values()), lattice.word_posteriors(words)
    assert rivals[0] == pytest.approx(
        {words[0].number: share, 1 - words[0].number: 1 - share}, 1e-3
    )
    assert rivals[1] == pytest.approx({2: 1}, 1e-3)


def test_words_keep_their_confidence_when_the_audio_breaks_off_inside_the_next():
    hmm, (_, ngrams) = Hmm.monophones(PHONES, Topology()), random_ngrams(np.random.default_rng(1))
    tree, leaves = vocabulary_tree([[((2,), 1.0)], [((3, 4), 1.0)], [((4, 3), 1.0)]])
    scores = np.full((7, hmm.state_count), -40.0)
    scores[np.arange(7), [6, 7, 8, 9, 10, 11, 12]] = 0
    graph, grammar = Expander(hmm)(tree, all_states=True), build_grammar(ngrams, leaves)
    search = Search(graph, SearchWeights(1.0), Pruning(20, 100, 10), grammar)
    search.feed(scores)
    lattice = Lattice(search, 7)
    assert lattice.word_posteriors(search.best_path().words())[0] == pytest.approx({0: 1})
    assert lattice.sentences(3) == []
