"""How models are named in `--model`."""

import re
from pathlib import Path
from typing import NamedTuple

DEAD_RECKONING = "dead-reckoning"
DEFAULT_MODEL = "geoatf-flow"
_OWN_CLASS = re.compile(r"([A-Za-z_][\w.]*:[A-Za-z_][\w.]*)(?:@(.+))?")


class OwnClass(NamedTuple):
    name: str
    folder: str | None


def own_class(model: str | Path) -> OwnClass | None:
    """From `package.module:Class`, or `package.module:Class@FOLDER` for one that `geoatf-lab train` has trained."""
    match = _OWN_CLASS.fullmatch(model) if isinstance(model, str) and not Path(model).is_dir() else None
    return OwnClass(*match.groups()) if match else None
