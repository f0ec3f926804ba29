"""A front end's settings among the arrays of a model part."""

from phonokern.core.stored import Arrays, json_array, json_value
from phonokern.frontend.base import FrontEnd
from phonokern.frontend.cepstral import CepstralFrontEnd

_NAME = "front_end"


def front_end_arrays(front_end: FrontEnd) -> Arrays:
    """The settings of `front_end`, as an entry to add to a part's arrays."""
    return {_NAME: json_array(front_end.settings())}


def stored_cepstral(arrays: Arrays) -> CepstralFrontEnd:
    """The cepstral front end that a part's `arrays` hold. Raises ValueError if there is none."""
    settings = json_value(arrays, _NAME)
    try:
        if settings["kind"] != "cepstral":
            raise ValueError(f"its front end is of the unknown kind {settings['kind']!r}")
        return CepstralFrontEnd.from_settings(settings)
    except (TypeError, KeyError) as error:
        raise ValueError(f"the settings of its front end are damaged: {error}") from None
