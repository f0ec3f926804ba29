"""Every choice that the SME model offers."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from phonokern.core.errors import PhonokernError

WINDOWS = (3, 5, 7, 9)
MOST_ROWS = 1_000_000
WARPS = (0.92, 1.08)  # vocal-tract warp factors, for virtual support vectors

_CHOICES: dict[str, tuple[Any, ...]] = {
    "centres": ("scatter", "hypothesis", "all", "first_pass", "mixed", "none"),
    "form": ("graph", "metric", "inverse", "exponential"),
    "states": (3, 7, 8),
    "partition": ("thirds", "learned"),
    "window": WINDOWS,
    "reduction": ("none", "kpca", "lda"),
    "learner": ("svm", "forest", "kernel_forest"),
    "merge": ("none", "mean", "vote"),
    "frames": ("adapted", "cepstra"),
}
_RANGES = {
    "weight": (0.01, 0.99),
    "clusters": (1, 8),
    "dimensions": (1, 256),
    "C": (1e-3, 1e4),
    "gamma": (1e-3, 100),
    "rows": (100, MOST_ROWS),
}
_MAX_EXPONENTIAL_GAMMA = 1  # or the kernel overflows
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class SmeSettings:
    """The options of the SME model, which docs/methods.md compares.

    The defaults are those of `--acoustic sme`; `THESIS` has the thesis's.

    Attributes
    ----------
    centres : {"scatter", "hypothesis", "all", "first_pass", "mixed", "none"}, default="scatter"
        Whose centres make the operator T, and how.
    form : {"graph", "metric", "inverse", "exponential"}, default="graph"
        How T enters the kernel.
    weight : float, default=0.5
        The weight of Tx beside the window x itself.
    states : {3, 7, 8}, default=3
        The number of states that the classes of windows are grouped into.
    pure : bool, default=False
        Whether three states take the centres of SSS, MMM and EEE, not their classes' mean.
    partition : {"thirds", "learned"}, default="thirds"
        How a phone is cut into start, middle and end.
    window : {3, 5, 7, 9}, default=3
        The number of frames in a window.
    edges : bool, default=True
        Whether to train on windows that reach into the neighbouring phones too.
    clusters : int, default=1
        The number of centres for each phone and section.
    reduction : {"none", "kpca", "lda"}, default="none"
        The dimension reduction before each state's classifier.
    dimensions : int, default=40
        The greatest number of dimensions after that reduction.
    learner : {"svm", "forest", "kernel_forest"}, default="svm"
        The kind of classifier in each state.
    C : float, default=2.0
        The SVMs' penalty on margin violations.
    gamma : float, default=0.7
        The kernel's gamma, for vectors of total variance 1.
    virtual : bool, default=False
        Whether to train again with virtual support vectors, shifted in time and warped.
    feedback : bool, default=False
        Whether to append a first pass's scores of earlier windows.
    gate : bool, default=True
        Whether to weight each state's classifier by the probability of that state.
    merge : {"none", "mean", "vote"}, default="none"
        How the states' scores are merged before the search.
    priors : bool, default=True
        Whether to divide posteriors by the class priors.
    silence : bool, default=True
        Whether silence is a class.
    frames : {"adapted", "cepstra"}, default="adapted"
        The features: speaker-adapted LDA frames, or plain MFCCs.
    rows : int, default=120000
        The greatest number of windows to train on.
    """

    centres: str = "scatter"
    form: str = "graph"
    weight: float = 0.5
    states: int = 3
    pure: bool = False
    partition: str = "thirds"
    window: int = 3
    edges: bool = True
    clusters: int = 1
    reduction: str = "none"
    dimensions: int = 40
    learner: str = "svm"
    C: float = 2.0
    gamma: float = 0.7
    virtual: bool = False
    feedback: bool = False
    gate: bool = True
    merge: str = "none"
    priors: bool = True
    silence: bool = True
    frames: str = "adapted"
    rows: int = 120_000

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value, kind = field.name, getattr(self, field.name), type(field.default)
            if name in _CHOICES:
                wanted, allowed = f"one of {', '.join(map(str, _CHOICES[name]))}", _CHOICES[name]
                is_valid = type(value) is kind and value in allowed
            elif name in _RANGES:
                low, high = _RANGES[name]
                wanted = f"a {'whole ' if kind is int else ''}number from {low:g} to {high:,}"
                is_valid = type(value) in (kind, int) and low <= value <= high
            else:
                wanted, is_valid = "true or false", type(value) is bool
            if not is_valid:
                raise PhonokernError(f"the SME option {name} must be {wanted}, not {value!r}")
        if self.learner != "svm" and (self.virtual or self.form == "exponential"):
            raise PhonokernError("the SME options virtual and form=exponential need learner=svm")
        if self.form == "exponential" and self.gamma > _MAX_EXPONENTIAL_GAMMA:
            raise PhonokernError(f"form=exponential needs gamma <= {_MAX_EXPONENTIAL_GAMMA}")

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Make settings from options as a user gives them.

        Parameters
        ----------
        options : Mapping[str, Any]
            Values by attribute name, which may be text. `preset="thesis"` starts from the thesis's
            settings.

        Returns
        -------
        SmeSettings
            The checked settings.

        Raises
        ------
        PhonokernError
            For an unknown option or an invalid value.
        """
        given = dict(options)
        preset = given.pop("preset", None)
        if preset not in (None, "thesis"):
            raise PhonokernError(f"the only SME preset is thesis, not {preset!r}")
        kinds = {field.name: type(field.default) for field in fields(cls)}
        for name in given:
            if name not in kinds:
                choices = ", ".join(["preset", *kinds])
                raise PhonokernError(f"unknown SME option {name!r}; choose from {choices}")
        typed = {name: _typed(value, kinds[name]) for name, value in given.items()}
        return cls(**(vars(THESIS) if preset else {}) | typed)


def _typed(value: Any, kind: type) -> Any:
    """Convert text to `kind`. A bad value is returned as it is, for `__post_init__` to report."""
    if not isinstance(value, str):
        return value
    try:
        return _BOOLEANS[value.strip().lower()] if kind is bool else kind(value.strip())
    except (KeyError, ValueError):
        return value


THESIS = SmeSettings(
    centres="hypothesis", edges=False, gate=False, priors=False, silence=False, frames="cepstra"
)
