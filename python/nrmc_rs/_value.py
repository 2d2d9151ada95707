"""Pickling, equality and repr for objects that are their arguments."""

import inspect
from typing import Any, Self

import numpy as np


def rebuild(cls: type, constructor: str | None, arguments: dict[str, Any]) -> Any:
    if constructor and not constructor.startswith("from_"):
        raise ValueError(f"{cls.__name__}.{constructor} is not a constructor")
    return (getattr(cls, constructor) if constructor else cls)(**arguments)


def _show(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    return repr(value.tolist()) if value.size <= 12 else f"<array of shape {value.shape}>"


class Value:
    """An immutable object, given by its class, its constructor and its resolved arguments."""

    _constructor: str | None
    _arguments: dict[str, Any]

    @classmethod
    def _named(cls, name: str) -> type[Self]:
        """The package's own subclass of this name."""
        classes = [cls]
        for one in classes:
            if one.__name__ == name and one.__module__.startswith("nrmc_rs."):
                return one
            classes += one.__subclasses__()
        raise ValueError(f"this release has no {name}: upgrade nrmc_rs to open the file")

    def _freeze(self, arguments: dict[str, Any], constructor: str | None = None, **attributes: Any) -> None:
        """Record the arguments. They and the further `attributes` become attributes."""
        vars(self).update(arguments | attributes, _arguments=arguments, _constructor=constructor)

    def _identity(self) -> tuple[Any, ...]:
        return self._identity_of(self._arguments)

    def _identity_of(self, arguments: dict[str, Any]) -> tuple[Any, ...]:
        plain = ((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in arguments.values())
        return (type(self), self._constructor, *arguments, *plain)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: make a new one to change {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (type(self), self._constructor, self._arguments)

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Value) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        name = ".".join(filter(None, [type(self).__name__, self._constructor]))
        defaults = inspect.signature(getattr(type(self), self._constructor or "__init__")).parameters
        unset = {k for k, parameter in defaults.items() if parameter.default is False}
        given = {
            k: v for k, v in self._arguments.items() if v is not None and not (v is False and k in unset)
        }
        return f"{name}({', '.join(f'{k}={_show(v)}' for k, v in given.items())})"
