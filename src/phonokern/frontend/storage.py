"""A front end's settings among the arrays of a model part."""

from collections.abc import Callable
from typing import Any, TypeVar

from phonokern.core.stored import Arrays, json_array, json_value
from phonokern.frontend.base import FrontEnd
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.encoder.front_end import EncoderFrontEnd

T = TypeVar("T")

_NAME = "front_end"


def front_end_arrays(front_end: FrontEnd) -> Arrays:
    """The settings of `front_end`, as an entry to add to a part's arrays."""
    return {_NAME: json_array(front_end.settings())}


def stored_cepstral(arrays: Arrays) -> CepstralFrontEnd:
    """The cepstral front end that a part's `arrays` hold. Raises ValueError if there is none."""
    return _stored(arrays, "cepstral", CepstralFrontEnd.from_settings)


def stored_encoder(arrays: Arrays) -> EncoderFrontEnd:
    """The encoder front end that a part's `arrays` hold. Raises ValueError if there is none."""
    return _stored(arrays, "encoder", EncoderFrontEnd.from_settings)


def _stored(arrays: Arrays, kind: str, from_settings: Callable[[dict[str, Any]], T]) -> T:
    settings = json_value(arrays, _NAME)
    try:
        if settings["kind"] != kind:
            raise ValueError(f"its front end is of the kind {settings['kind']!r}, not {kind!r}")
        return from_settings(settings)
    except (TypeError, KeyError) as error:
        raise ValueError(f"the settings of its front end are damaged: {error}") from None
