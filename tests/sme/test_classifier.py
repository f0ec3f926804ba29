import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from phonokern.core.errors import PhonokernError
from phonokern.sme.centres import correlation_matrix
from phonokern.sme.classifier import MAX_CONTEXT_FRAMES, SmeClassifier
from phonokern.sme.forest import _LEAF_ROWS, _TREES, Forest
from phonokern.sme.merging import by_mean, by_vote
from phonokern.sme.scoring import section_scores
from phonokern.sme.settings import THESIS, SmeSettings
from phonokern.sme.views import phone_maps, scatter_whitening
from phonokern.sme.windows import PhoneSpan, SegmentedFrames, cut_windows, stacked

PHONES, WIDTH = 3, 4
OPTIONS = """centres=scatter centres=none centres=all centres=hypothesis centres=first_pass
centres=mixed form=metric form=inverse form=exponential states=7 states=8 pure=true
partition=learned window=9 edges=false clusters=2,centres=all clusters=2 reduction=lda
reduction=kpca learner=forest learner=kernel_forest virtual=true feedback=true gate=false
merge=mean merge=vote priors=false preset=thesis""".split()  # noqa: SIM905


def utterance(speaker, lengths=(9, 16)):
    """Each phone has a coefficient of its own, and the last one rises through every phone."""
    rng, spans, pieces = np.random.default_rng(speaker), [], []
    for phone in np.resize(range(PHONES), 18):
        length, first = rng.integers(*lengths), spans[-1].end if spans else 0
        frames = rng.normal(0, 0.3, (length, WIDTH)) + 2 * np.eye(WIDTH)[phone] - 0.7
        frames[:, -1] += np.linspace(-1.5, 1.5, length)
        spans.append(PhoneSpan(first, first + length, phone))
        pieces.append(frames)
    frames = np.concatenate(pieces, dtype=np.float32)
    return SegmentedFrames(frames, spans, speaker, [0.9 * frames])


def fitted(option, utterances=None, phones=PHONES):
    settings = SmeSettings.parse(dict(pair.split("=") for pair in option.split(",")))
    cut = {name: getattr(settings, name) for name in ("window", "partition", "edges")}
    return SmeClassifier.fit(
        cut_windows(utterances or [utterance(0), utterance(1)], **cut), phones, settings
    )


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_finds_a_new_speakers_phones_and_survives_storage(option):
    model, new = fitted(option), utterance(9)
    scores = section_scores(model, new.frames)
    middles = [(span.first + span.end) // 2 for span in new.spans]
    assert np.mean(scores[middles, :, 1].argmax(axis=1) == [s.phone for s in new.spans]) > 0.9
    restored = SmeClassifier.from_arrays(model.to_arrays(), PHONES, WIDTH)
    np.testing.assert_allclose(section_scores(restored, new.frames), scores, atol=2e-3)


@pytest.mark.parametrize("option", OPTIONS)
def test_short_and_unheard_phones_still_get_finite_scores(option):
    model = fitted(option, [utterance(0, lengths=(3, 10))], phones=PHONES + 1)
    assert np.isfinite(section_scores(model, utterance(9).frames[:20])).all()


def test_the_gate_tells_a_phones_start_from_its_end():
    new = utterance(9)
    scores = section_scores(fitted("gate=true"), new.frames)
    assert [scores[s.first + 1, s.phone].argmax() for s in new.spans] == [0] * 18
    assert [scores[s.end - 2, s.phone].argmax() for s in new.spans] == [2] * 18


def test_each_hypothesis_is_scored_with_its_own_centres():
    model, frames, rows = fitted("preset=thesis"), utterance(9).frames, np.arange(30)
    found, windows = model.probabilities(frames, rows), stacked(frames, rows, 3)
    for state, phone in np.ndindex(3, PHONES):
        own = model.state_classifiers[state].probabilities(windows @ model.maps[state, phone])
        np.testing.assert_array_equal(found[:, state, phone], own[:, phone])
    assert not np.allclose(found.sum(axis=2), 1, atol=0.01)


def test_fed_back_scores_reach_no_further_than_promised():
    model, frames = fitted("feedback=true,window=9"), utterance(9).frames
    near = frames[100 - MAX_CONTEXT_FRAMES : 101 + MAX_CONTEXT_FRAMES]
    whole = section_scores(model, frames)[100]
    np.testing.assert_allclose(section_scores(model, near)[MAX_CONTEXT_FRAMES], whole, atol=1e-3)


def test_the_thesis_map_gives_the_graph_kernel():
    rng = np.random.default_rng(0)
    templates, (x, z) = rng.normal(size=(2, 1, 3, 13)), rng.normal(size=(2, 39))
    own = phone_maps(templates, x[None], np.zeros(1, int), THESIS)[1]
    operator = correlation_matrix(templates[1, 0])
    assert own.shape == (39, 104)
    expected = 0.5 * x @ z + 0.5 * (operator @ x) @ (operator @ z)
    assert (x @ own) @ (z @ own) == pytest.approx(expected, rel=1e-4)


def test_whitening_makes_the_scatter_about_the_centres_round():
    rng = np.random.default_rng(0)
    templates, phones = rng.normal(0, 5, (2, 1, 3, 1)), np.resize([0, 1], 4000)
    residuals = rng.normal(size=(4000, 3)) @ [[2, 1, 0], [0, 1, 0], [0, 1, 1]]
    operator = scatter_whitening(templates, templates[phones, 0, :, 0] + residuals, phones)
    variances = np.linalg.eigvalsh(np.cov(operator @ residuals.T))
    assert variances.max() < 1.2 * variances.min()


def test_mean_and_vote_disagree_as_in_the_thesis():
    found = np.array([[[0.77, 0.20], [0.52, 0.30], [0.08, 0.91]]])
    assert (by_mean(found).argmax(), by_vote(found).argmax()) == (1, 0)


def test_the_stored_forest_votes_as_scikit_learns_trees_do():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(80, 3)).astype(np.float32), rng.integers(3, size=80)
    grown = RandomForestClassifier(_TREES, min_samples_leaf=_LEAF_ROWS, random_state=0)
    votes = sum(np.eye(3)[t.predict(rows).astype(int)] for t in grown.fit(rows, labels))
    found = Forest.fit(rows, labels).probabilities(rows)
    np.testing.assert_allclose(found, (votes + 1 / 3) / (_TREES + 1))


def test_a_forest_that_would_loop_is_refused():
    arrays = Forest.fit(np.arange(20.0)[:, None], np.arange(20) // 10).to_arrays()
    arrays["nodes"][0, 1] = 0
    with pytest.raises(ValueError, match="inconsistent"):
        Forest.from_arrays(arrays)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"centres": "oracle"}, "centres must be one of"),
        ({"window": "4"}, "window must be one of 3, 5"),
        ({"C": "nan"}, "C must be a number"),
        ({"gate": "perhaps"}, "true or false"),
        ({"colour": "red"}, "unknown SME option"),
        ({"preset": "best"}, "only SME preset"),
        ({"virtual": "yes", "learner": "forest"}, "need learner=svm"),
        ({"form": "exponential", "gamma": "50"}, "needs gamma"),
    ],
)
def test_impossible_settings_are_refused_by_name(options, message):
    with pytest.raises(PhonokernError, match=message):
        SmeSettings.parse(options)
