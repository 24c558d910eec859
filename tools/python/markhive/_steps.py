"""The inputs of `import_`, `fit` and `infer`, whose rows are steps. Each option becomes the names of files."""

import os
from typing import Any

from ._errors import InvalidError
from ._frames import Frame
from ._inputs import Inputs, framed_each
from ._labels import known_states, matrix_to_import, state_list
from ._model import Model
from ._series import array_of
from ._zones import refuse_bare_times, take_zone


def posterior_inputs(options: dict[str, Any], *, has_zone: bool) -> Inputs:
    """Those of `import_`. `has_zone` says that the stream's zone is settled."""
    inputs = Inputs()
    states = [] if options["states"] is None else state_list(options["states"])
    marginals, frames = framed_each(options["marginals"], "marginals")
    transitions, more = framed_each(options["transitions"], "transitions")
    for frame in frames if states else ():
        frame.name_columns(states)
    for frame in frames + more:
        _time_column(frame, states, options)
    options["marginals"] = inputs.add(marginals, "marginals")
    options["transitions"] = None if transitions is None else inputs.add(transitions, "transitions")
    if options["matrix"] is not None:
        known = known_states(options["states"], frames[0] if frames else None)
        names = inputs.add(matrix_to_import(options["matrix"], "matrix", known), "matrix")
        if len(names) != 1:
            raise InvalidError(f"matrix must be one table, not {len(names)}")
        options["matrix"] = names[0]
    if not has_zone:
        take_zone(options)
    return inputs


def reading_inputs(options: dict[str, Any], model: str, start: str, *, has_zone: bool) -> Inputs:
    """Those of `fit` and `infer`, which have their own names for the options `model` and `start`."""
    refuse_bare_times(options, None)
    inputs = Inputs()
    given = options[model]
    if not isinstance(given, Model | str | os.PathLike) and (given is not None or model == "model"):
        raise TypeError(f"the model must be a markhive.Model or a path, not {type(given).__name__}")
    files = inputs.add(given.to_json().encode() if isinstance(given, Model) else given, "model")
    options[model] = files[0] if files else None
    readings, frames = framed_each(options["from_"], "data")
    # These say what the outer level of an index is for.
    is_divided = options.get("pivot") is not None or (
        isinstance(given, Model) and ("entity_column" in given._keys or given._is_on_grid)
    )
    times = [_time_column(frame, [], options, is_divided) for frame in frames]
    # Among timestamps, `start` is only the edge of a grid.
    are_numbers = (time is None or array_of(time).dtype.kind in "iuf" for time in times)
    if options[start] is not None and frames and not has_zone and all(are_numbers):
        take_zone(options, start)
    options["from_"] = inputs.add(readings, "data")
    return inputs


def _time_column(frame: Frame, values: list[str], options: dict[str, Any], is_divided: bool = False) -> Any:
    """The frame's times, if it has any. An index of them gets the name by which the job will find it."""
    is_divided = is_divided or options["entity_from"] is not None
    time = frame.keys(values, options["entity_column"], options["time_column"], is_divided=is_divided).time
    if time is None:
        return None
    column = frame.columns[time]
    if time == frame.time_index and options["time_column"] is None:
        frame.rename({time: "time"})
    return column
