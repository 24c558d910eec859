"""The types of options. Only a type checker imports this."""

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

Path: TypeAlias = str | os.PathLike[str]
Time: TypeAlias = str | int | float | datetime.date | datetime.time | np.integer | np.datetime64
Duration: TypeAlias = str | int | datetime.timedelta | np.integer | np.timedelta64
Zone: TypeAlias = str | datetime.tzinfo
Names: TypeAlias = str | Iterable[str]
Entities: TypeAlias = str | int | Iterable[str | int]
Groups: TypeAlias = Mapping[str, Names] | Names
