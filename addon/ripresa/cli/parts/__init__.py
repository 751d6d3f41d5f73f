"""What `ripresa serve` plugs into the runtime. A new module here is picked up by itself.

Each has `plug(engine: Engine) -> None`, which is called before the runtime starts. A module may
set `AFTER` to the names of the parts that it builds on.
"""

from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar

from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.runtime.lease import Lease
from ripresa.runtime.runtime import Runtime
from ripresa.settings import Settings

T = TypeVar("T")


@dataclass
class Engine:
    settings: Settings
    lease: Lease
    runtime: Runtime
    mqtt: MqttInterface
    # Unwound at the stop, after the runtime has stopped and before the journal closes.
    closing: AsyncExitStack
    # Each becomes a task once recovery is journaled. One that raises stops the engine.
    tasks: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    _shared: dict[type, Any] = field(default_factory=dict)

    def share(self, thing: object) -> None:
        """Offers something to later parts, which ask for it by its class."""
        self._shared[type(thing)] = thing

    def shared(self, kind: type[T]) -> T | None:
        return next((one for one in self._shared.values() if isinstance(one, kind)), None)


def plug_all(engine: Engine) -> None:
    parts = {part.name: import_module(f"{__name__}.{part.name}") for part in iter_modules(__path__)}
    after = {name: getattr(part, "AFTER", ()) for name, part in parts.items()}
    for name in TopologicalSorter(after).static_order():
        parts[name].plug(engine)
