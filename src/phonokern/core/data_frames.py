"""Tables as pandas DataFrames. pandas is optional, so it is imported only here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from phonokern.core.errors import PhonokernError

if TYPE_CHECKING:
    from pandas import DataFrame as DataFrame
else:
    DataFrame = Any


def data_frame(
    data: Iterable[Sequence[Any]] | Mapping[str, Any], columns: Sequence[str] | None = None
) -> DataFrame:
    """Make a DataFrame.

    Parameters
    ----------
    data : iterable of rows, or dict of columns
        The cells.
    columns : sequence of str, optional
        The names of the columns, if `data` is rows.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    PhonokernError
        If pandas is not installed.
    """
    try:
        import pandas
    except ImportError:
        raise PhonokernError("a DataFrame needs pandas: pip install pandas") from None
    return pandas.DataFrame(data if isinstance(data, Mapping) else list(data), columns=columns)
