"""The zones of times that are given as options."""

from collections.abc import Mapping
from typing import Any

from . import _markhive
from ._errors import InvalidError


def zone_name(zone: object) -> str | None:
    """A zone's name in the time zone database. One that is only an offset has none."""
    # Those of zoneinfo, pytz and dateutil.
    path = getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or path or None


def take_zone(options: dict[str, Any], start: str = "start") -> None:
    """Makes the zone of step 0's time the stream's, unless `tz` is given."""
    if options.get("tz") is None:
        options["tz"] = zone_name(getattr(options.get(start), "tzinfo", None))


def refuse_bare_times(options: Mapping[str, Any], stream: _markhive.Stream | None) -> None:
    """NumPy's times have no zone. A result's are in UTC and a user's are local, and nothing tells the two apart."""
    for name in ("since", "until", "origin"):
        if type(options.get(name)).__name__ == "datetime64" and (stream is None or stream.zone() not in (None, "UTC")):
            local = "local time" if stream is None else f"the time in {stream.zone()}"
            raise InvalidError(
                f'{name} is a NumPy time, which may be UTC or {local}; give f"{{time}}Z" for UTC, as a result\'s times '
                "are, or str(time) for local time",
                name,
            )
