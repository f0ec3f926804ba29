"""Labels in memory, in the forms that functions take in place of a label file or folder."""

from collections.abc import Mapping
from typing import Protocol, TypeAlias

from phonokern.core.errors import PhonokernError
from phonokern.formats.records import Annotation

LONE_NAME = "labels"


class HasAnnotations(Protocol):
    """The result of a task such as `align`."""

    annotations: dict[str, Annotation]


LabelSets: TypeAlias = Annotation | Mapping[str, Annotation | str] | HasAnnotations


def as_label_sets(given: LabelSets, name: str = LONE_NAME) -> dict[str, Annotation]:
    """Bring labels in memory to one form.

    Parameters
    ----------
    given : Annotation, dict or result
        One recording's labels; labels or transcripts by the recording's name; or the result of a
        task that has `annotations`.
    name : str, default "labels"
        The name for a single annotation.

    Returns
    -------
    dict of str to Annotation
        The labels by the recording's name.
    """
    named = {name: given} if isinstance(given, Annotation) else getattr(given, "annotations", given)
    if not is_label_sets(named):
        raise PhonokernError(f"expected a path or labels, found {type(given).__name__}")
    assert isinstance(named, Mapping)
    return {
        str(key): Annotation((), 0.0, text=one) if isinstance(one, str) else one
        for key, one in named.items()
    }


def is_label_sets(given: object) -> bool:
    """Whether `given` is one of the forms that `as_label_sets` takes."""
    if isinstance(given, Mapping):
        return all(isinstance(one, Annotation | str) for one in given.values())
    return isinstance(given, Annotation) or hasattr(given, "annotations")
