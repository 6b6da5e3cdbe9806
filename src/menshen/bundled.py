"""Data sets that ship inside the package."""

from pathlib import Path

from menshen.errors import InputError

_FOLDER = Path(__file__).parent / "data"


def names() -> list[str]:
    return sorted(file.name.removesuffix(".jsonl") for file in _FOLDER.glob("*.jsonl"))


def path(name: str) -> Path:
    if name not in names():
        raise InputError(f"no bundled set is called {name!r}; there are: {', '.join(names())}")
    return _FOLDER / f"{name}.jsonl"
