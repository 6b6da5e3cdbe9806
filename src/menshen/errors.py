"""Every error that Menshen raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class MenshenError(Exception):
    """The root of the tree. The message is fit to show to a user."""


class InputError(MenshenError):
    """A file or record cannot be read. The message names the file, line and field."""


class LimitError(InputError):
    """A step is past a size limit."""


class SettingsError(MenshenError):
    """A setting, flag or guard spec is invalid. The message shows a valid form."""


class ModelError(MenshenError):
    """A model folder is missing, damaged or of an unknown format."""


class ServiceError(MenshenError):
    """An outside service, such as a judge's endpoint, gave no usable answer."""


class MissingExtraError(MenshenError, ImportError):
    """An optional part is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional part, so that their failure says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs the "{extra}" extra ({error.name} is missing); '
            f'in a Menshen checkout, run: pip install ".[{extra}]"'
        ) from error
