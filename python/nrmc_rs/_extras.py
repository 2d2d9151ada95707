"""Optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"this needs {module.split('.')[0]}, which comes with the extra nrmc_rs[{extra}]"
        raise ModuleNotFoundError(message, name=error.name) from error
