"""Python's names, times, durations and zones, as the command line would spell them."""

import datetime
import math
import numbers

import numpy as np

from ._errors import InvalidError
from ._zones import zone_name


def spelled(name: str, value: object) -> str:
    """The text for the value of the option `name`."""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.date | np.datetime64 | np.timedelta64) and str(value) == "NaT":
        raise InvalidError(f"{name} is NaT; give a time, or None")
    if isinstance(value, np.timedelta64):
        if np.datetime_data(value.dtype)[0] in ("Y", "M", "generic"):
            raise InvalidError(f"{name} is in months, years or no unit; give it in days or a smaller unit")
        return f"{value.astype('timedelta64[ns]').astype(np.int64)}ns"
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[ns]") if np.datetime_data(value.dtype)[0] in ("Y", "M", "h") else value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            raise InvalidError(f"{name} is NaN; give a value, or None")
        # A column of integers with a null reaches NumPy as floats. Larger ones than this may have been rounded.
        if float(value).is_integer() and abs(float(value)) <= 2**53:
            return str(int(value))
    if isinstance(value, datetime.timedelta):
        # Only pandas has nanoseconds.
        return f"{value // datetime.timedelta(microseconds=1) * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.tzinfo):
        return zone_name(value) or str(value)
    raise TypeError(f"{name} cannot be of type {type(value).__name__}; give text, a whole number, a time or a duration")
