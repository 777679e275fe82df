"""Read the fields of a saved estimator, trusting none of them."""

from typing import Any

import numpy as np

from symgeo.errors import SymgeoError

_LARGEST_COUNT = 2**62


def damage(fault: str) -> SymgeoError:
    return SymgeoError(f"The file is damaged: {fault}. Use an earlier copy, or fit the data again.")


def require(sound: Any, key: str) -> None:
    if not sound:
        raise damage(f"{key[:40]!r} is missing or has an impossible value")


def table(source: dict[str, Any], key: str) -> dict[str, Any]:
    require(isinstance(source.get(key), dict), key)
    return source[key]


def whole(source: dict[str, Any], key: str, least: float = 0, most: float = _LARGEST_COUNT) -> int:
    require(type(source.get(key)) is int and least <= source[key] <= most, key)
    return source[key]


def number(source: dict[str, Any], key: str, least: float = -1e308, most: float = 1e308) -> float:
    require(type(source.get(key)) in (int, float) and least <= source[key] <= most, key)
    return float(source[key])


def flag(source: dict[str, Any], key: str) -> bool:
    require(isinstance(source.get(key), bool), key)
    return source[key]


def numbers(source: dict[str, Any], key: str, shape: tuple[int | None, ...], *, finite: bool = True) -> np.ndarray:
    """Read nested lists. A length of None may be anything."""
    level: list[Any] = [source.get(key)]
    lengths = []
    for wanted in shape:
        require(all(isinstance(item, list) for item in level), key)
        lengths.append(wanted if wanted is not None else len(level[0]) if level else 0)
        require(all(len(item) == lengths[-1] for item in level), key)
        level = [entry for item in level for entry in item]
    words = () if finite else ("inf", "-inf", "nan")
    require(all(type(x) is float or (type(x) is int and abs(x) < 1e308) or x in words for x in level), key)
    return np.array(level, dtype=float).reshape(lengths)
