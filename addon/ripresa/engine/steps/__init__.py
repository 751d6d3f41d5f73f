"""One module for each family of steps. A new module here registers its handlers by itself."""

from importlib import import_module
from pkgutil import iter_modules


def load_handlers() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
