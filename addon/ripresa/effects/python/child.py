"""An action's process. It loads one file, then serves one call at a time over a socket.

Each message is a line of JSON. A call is answered by any number of `progress` messages, each
acknowledged, and then by one that has `returned`, `not_done` or `raised`.
"""

import fcntl
import inspect
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from ripresa.actions import ActionContext, NotDone
from ripresa.effects.python.limits import MAX_MESSAGE_BYTES

# The journal wraps a result in rows of its own, and its parser must still get to the bottom.
_SPARE_DEPTH = 130
_MAX_TEXT_LENGTH = 10_000


def _die_with_the_engine() -> None:
    """The engine holds the other end of stdin. When that closes, the kernel kills our group.

    A thread that waited for it would never run while an action holds the interpreter's lock.
    """
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    else:
        watch = threading.Thread(
            target=lambda: os.read(lifeline, 1) or os.killpg(0, signal.SIGKILL), daemon=True
        )
        watch.start()


def _yield_to_the_engine() -> None:
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


class _Texts(MetaPathFinder, Loader):
    """Imports the text that the engine took the fingerprint of, whatever is on the disk now."""

    def __init__(self, folder: str, texts: dict[str, str]) -> None:
        self._folder = folder
        self._texts = texts

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # A file called `calendar.py` must not replace the module that it may import itself.
        is_ours = fullname in self._texts and fullname not in sys.stdlib_module_names
        return self.spec(fullname, fullname) if is_ours else None

    def spec(self, name: str, stem: str) -> ModuleSpec:
        spec = ModuleSpec(name, self, origin=f"{self._folder}/{stem}.py", loader_state=stem)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        code = compile(self._texts[module.__spec__.loader_state], str(module.__file__), "exec")
        exec(code, vars(module))


def _load(folder: str, module: str, texts: dict[str, str]) -> ModuleType:
    os.chdir(folder)
    sys.path.append(folder)
    finder = _Texts(folder, {name: text for name, text in texts.items() if name != module})
    sys.meta_path.insert(0, finder)
    loader = _Texts(folder, texts)
    spec = loader.spec("__action__", module)
    sys.modules[spec.name] = loaded = module_from_spec(spec)
    loader.exec_module(loaded)
    return loaded


class _Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function, include_extras=True)
        self.model: type[BaseModel] | None = None
        self.output: TypeAdapter[Any] = TypeAdapter(hints.get("return", Any))
        self._takes_context: list[bool] = []
        for name in inspect.signature(function).parameters:
            hint = hints.get(name)
            is_model = isinstance(hint, type) and issubclass(hint, BaseModel)
            if is_model and self.model is None:
                self.model = hint
            elif is_model or (hint is not ActionContext and name != "context"):
                raise TypeError(
                    f"'{function.__name__}' cannot take '{name}'. An action takes one pydantic "
                    "model, an ActionContext, both or neither."
                )
            self._takes_context.append(not is_model)

    def arguments(self, data: dict[str, Any], context: ActionContext) -> list[Any]:
        model = self.model or _NoInput
        # A misspelt key would otherwise give the default in silence.
        given = model.model_validate(data, extra=model.model_config.get("extra", "forbid"))
        return [context if takes_context else given for takes_context in self._takes_context]


class _NoInput(BaseModel):
    pass


_signature = cache(_Signature)


@cache
def _runner() -> Any:
    """One event loop for all calls, so that an action can keep a connection open."""
    import asyncio

    return asyncio.Runner()


def _explain(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        # Its own text quotes the input, which may be a secret.
        problems = error.errors(include_input=False)[:5]
        text = "; ".join(
            f"{'.'.join(map(str, p['loc'])) or error.title}: {p['msg']}" for p in problems
        )
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return _fitting(text) or type(error).__name__


def _fitting(text: str) -> str:
    """Never cut, because half a secret would not be recognised and hidden."""
    return text.encode(errors="replace").decode() if len(text) <= _MAX_TEXT_LENGTH else ""


class _Server:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._lines = self._socket.makefile("rb")
        self._saving = threading.Lock()
        self._current: object = None

    def _say(self, **message: Any) -> None:
        line = to_json(message, inf_nan_mode="null")
        if len(line) >= MAX_MESSAGE_BYTES:
            raise ValueError(f"The value is over {MAX_MESSAGE_BYTES // 1024} KiB as JSON.")
        from_json(b"[" * _SPARE_DEPTH + line + b"]" * _SPARE_DEPTH)
        self._socket.sendall(line + b"\n")

    def serve(self) -> None:
        try:
            module = _load(**from_json(self._lines.readline()))
        except BaseException as error:
            traceback.print_exc()
            self._say(not_done=_explain(error))
            return
        self._say(returned=None)
        for line in self._lines:
            self._current = request = from_json(line)
            try:
                reply = self._call(module, request)
                with self._saving:
                    self._current = None
                self._say(**reply)
            except BaseException as error:
                traceback.print_exc()
                self._say(raised=_explain(error))

    def _call(self, module: ModuleType, request: dict[str, Any]) -> dict[str, Any]:
        def store(progress: Any, note: str) -> None:
            with self._saving:
                if self._current is not request:
                    raise RuntimeError("This call has ended, so it can save no progress.")
                self._say(progress=progress, note=_fitting(str(note)))
                self._lines.readline()

        context = ActionContext(**request["context"], _store=store)
        try:
            function = getattr(module, request["action"])
            signature = _signature(function)
            arguments = signature.arguments(request["data"], context)
        except ValidationError as error:
            return {"not_done": _explain(error), "code": "invalid_input"}
        except Exception as error:
            return {"not_done": _explain(error)}
        try:
            if request["verb"] == "landed":
                function = function.landed
                arguments = arguments[: len(inspect.signature(function).parameters)]
            value = function(*arguments)
            if inspect.iscoroutine(value):
                value = _runner().run(value)
        except NotDone as error:
            return {"not_done": _explain(error).removeprefix("NotDone: ")}
        if request["verb"] == "landed" and (value is None or isinstance(value, bool)):
            return {"returned": None, "landed": value}
        try:
            value = signature.output.validate_python(value)
        except ValidationError as error:
            return {"raised": f"its result is invalid: {_explain(error)}"}
        return {"returned": signature.output.dump_python(value, mode="json"), "landed": True}


if __name__ == "__main__":
    _die_with_the_engine()
    _yield_to_the_engine()
    _Server(int(sys.argv[1])).serve()
