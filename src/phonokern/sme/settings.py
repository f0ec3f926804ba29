"""Every choice that the SME model offers."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from phonokern.core.errors import PhonokernError

WINDOWS = (3, 5, 7, 9)
WARPS = (0.92, 1.08)  # of the vocal tract, for virtual support vectors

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
    "rows": (100, 1_000_000),
}
_MOST_EXPONENTIAL_GAMMA = 1  # or the kernel overflows
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class SmeSettings:
    """The defaults are those of `--acoustic sme`; `THESIS` has the thesis's."""

    centres: str = "scatter"  # how the centres make the operator, and whose they are
    form: str = "graph"  # how the operator enters the kernel
    weight: float = 0.5  # of the operator's image, beside the window itself
    states: int = 3
    pure: bool = False  # three states take the centres of SSS, MMM and EEE, not their classes' mean
    partition: str = "thirds"
    window: int = 3  # frames
    edges: bool = True  # also train on windows that reach into the neighbouring phones
    clusters: int = 1  # centres for each phone and section
    reduction: str = "none"
    dimensions: int = 40  # after a reduction
    learner: str = "svm"
    C: float = 2.0
    gamma: float = 0.7  # for vectors of total variance 1
    virtual: bool = False  # retrain with support vectors shifted in time and warped
    feedback: bool = False  # append the scores of earlier windows
    gate: bool = True  # weigh each state's machine by the probability of that state
    merge: str = "none"  # of the states' scores, before the search
    priors: bool = True  # divide by them
    silence: bool = True  # is a class
    frames: str = "adapted"
    rows: int = 120_000  # the most windows to train on

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value, kind = field.name, getattr(self, field.name), type(field.default)
            if name in _CHOICES:
                wanted, fits = f"one of {', '.join(map(str, _CHOICES[name]))}", _CHOICES[name]
                sound = type(value) is kind and value in fits
            elif name in _RANGES:
                low, high = _RANGES[name]
                wanted = f"a {'whole ' if kind is int else ''}number from {low:g} to {high:,}"
                sound = type(value) in (kind, int) and low <= value <= high
            else:
                wanted, sound = "true or false", type(value) is bool
            if not sound:
                raise PhonokernError(f"the SME option {name} must be {wanted}, not {value!r}")
        if self.learner != "svm" and (self.virtual or self.form == "exponential"):
            raise PhonokernError("the SME options virtual and form=exponential need learner=svm")
        if self.form == "exponential" and self.gamma > _MOST_EXPONENTIAL_GAMMA:
            raise PhonokernError(f"form=exponential needs gamma <= {_MOST_EXPONENTIAL_GAMMA}")

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """From values that may be text. `preset="thesis"` starts from the thesis's settings."""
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
    """What cannot be converted is left for the settings to refuse by name."""
    if not isinstance(value, str):
        return value
    try:
        return _TRUTHS[value.strip().lower()] if kind is bool else kind(value.strip())
    except (KeyError, ValueError):
        return value


THESIS = SmeSettings(
    centres="hypothesis", edges=False, gate=False, priors=False, silence=False, frames="cepstra"
)
