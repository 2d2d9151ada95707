"""Nested values as NumPy's .npz: a JSON header, whose arrays are further members. Nothing is pickled."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from . import _core
from ._value import Value, rebuild

type PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not os.fspath(path):
        raise ValueError("the path is empty")
    return Path(path).expanduser().absolute()


def pack(file: IO[bytes], kind: str, content: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[member := f"array_{len(arrays)}"] = value
            return {"array": member}
        if isinstance(value, Value):
            cls = next(cls for cls in type(value).__mro__ if cls.__module__.startswith("nrmc_rs."))
            return {
                "class": cls.__name__,
                "constructor": value._constructor,
                "arguments": encode(value._arguments),
            }
        if isinstance(value, Mapping):
            return {"items": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    body = json.dumps({name: encode(value) for name, value in content.items()})
    np.savez(file, allow_pickle=False, header=np.array(_core.stamp(kind, body).encode()), **arrays)


def store(path: PathLike, kind: str, content: Mapping[str, Any]) -> None:
    """`pack` into a file. If that fails, an earlier one stays as it was."""

    def write(temporary: Path) -> None:
        with temporary.open("wb") as file:
            pack(file, kind, content)

    _core.replace_file(as_path(path), write)


def unpack(file: IO[bytes], kind: str, path: Path) -> dict[str, Any]:
    """The content that `pack` was given. `path` names the file in errors."""
    try:
        members = np.lib.npyio.NpzFile(file, allow_pickle=False)
        # NumPy would not notice damage that makes it stop before a member's checksum.
        if members.zip is None or members.zip.testzip():
            raise ValueError("a checksum is wrong")
        header = members["header"].item()
    except Exception as error:
        raise ValueError(f"{path} is damaged, or is not an {kind}: {error}") from error
    with members:
        body = json.loads(_core.unstamp(kind, header, path))
        try:
            return {name: _decode(value, members) for name, value in body.items()}
        except KeyError as error:
            raise ValueError(f"{path} is damaged: {error}") from error


def kind_of(path: Path) -> str | None:
    """What a file says that it is. `unpack` reports damage."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        return str(json.loads(np.load(file, allow_pickle=False)["header"].item())["format"])
    return None


def _decode(value: Any, members: Mapping[str, Any]) -> Any:
    match value:
        case {"array": member}:
            return members[member]
        case {"class": name, "constructor": constructor, "arguments": arguments}:
            return rebuild(Value._named(name), constructor, _decode(arguments, members))
        case {"items": items}:
            return {key: _decode(item, members) for key, item in items}
        case list():
            return [_decode(item, members) for item in value]
    return value
