"""The routes under `/api/`. docs/command-line.md lists them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from ripresa.engine.commands import Sender
from ripresa.engine.errors import Refusal
from ripresa.engine.views import iso
from ripresa.interfaces import overview, payloads, texts
from ripresa.interfaces.panel import audit, flow_views, inbox, run_list
from ripresa.interfaces.panel.backend import Backend, Json
from ripresa.interfaces.panel.changes import Changes
from ripresa.interfaces.panel.editing import Editor
from ripresa.interfaces.panel.run_page import RunPages
from ripresa.interfaces.panel.workshop import Workshop
from ripresa.journal.artifacts import ArtifactError
from ripresa.journal.browsing import LAST_NUMBER
from ripresa.runtime.flows import SCAN_AGAIN_S
from ripresa.runtime.transaction import Transaction

Arguments = TypeVar("Arguments", bound=BaseModel)
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    sender: Sender
    path: Mapping[str, str]
    query: dict[str, str]
    body: bytes

    def arguments(self, model: type[Arguments]) -> Arguments:
        """Ingress refuses a URL that looks like an attack, so people's text may come as a body."""
        return model.model_validate_json(self.body) if self.body else model(**self.query)


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Reference(_Arguments):
    run: str


class _Page(_Arguments):
    before: run_list.Count = LAST_NUMBER


class _Flow(_Arguments):
    flow: str


class _Draft(_Flow):
    text: str
    # The version that the edit began from. None for a new flow.
    base: str | None = None


class _Drill(_Flow):
    input: Json = {}


class _Import(_Arguments):
    save: list[str] = []


class Api:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._runtime = backend.runtime
        self._changes = Changes(backend.runtime)
        self._pages = RunPages(backend.runtime)
        self._editor = Editor(backend.runtime.library)
        self._workshop = Workshop(backend)
        self._redact = backend.runtime.library.secrets.redact_view
        self._worker = ThreadPoolExecutor(1, "panel")

    def routes(self) -> list[tuple[str, str, Callable[[Call], Awaitable[Any]]]]:
        return [
            ("GET", "session", self.session),
            ("GET", "changes", self.changes),
            ("GET", "inbox", self.inbox),
            ("GET", "holds/{id}/diff", self.diff),
            ("GET", "runs", self.runs),
            ("POST", "runs/search", self.runs),
            ("POST", "runs/find", self.find),
            ("GET", "runs/{id}", self.run),
            ("GET", "runs/{id}/export", self.export),
            ("GET", "artifacts/{sha256}", self.artifact),
            ("POST", "cmd/{verb}", self.command),
            ("GET", "flows", self.flows),
            ("POST", "flows/open", self.open_flow),
            ("POST", "flows/check", self.check_flow),
            ("POST", "flows/save", self.save_flow),
            ("POST", "flows/drill", self.drill),
            ("POST", "flows/import", self.import_flows),
        ]

    def _read(self, look: Callable[[Transaction], Json]) -> Json:
        view: Json = self._redact(self._runtime.read(look))
        return view

    async def _slowly(self, work: Callable[..., T], *arguments: Any) -> T:
        """In a thread of our own: steps and name look-ups need the few that the loop has."""
        return await asyncio.get_running_loop().run_in_executor(self._worker, work, *arguments)

    async def session(self, call: Call) -> Json:
        settings = self._backend.settings
        language = settings.language or call.query.get("language")
        shared = [key for key in texts.TEXTS if key.startswith(("choice.", "cause."))]
        return {
            "user": call.sender.user[0] if call.sender.user else None,
            "language": language,
            "texts": {key: texts.say(key, language) for key in shared},
            "has_home_assistant": self._backend.home is not None,
        }

    async def changes(self, call: Call) -> Json:
        version = await self._changes.after(call.query.get("after"))
        return {
            "version": version,
            "now": iso(self._runtime.around.wall()),
            "connections": self._runtime.around.links,
            "questions": self._runtime.read(inbox.count),
        }

    async def inbox(self, _call: Call) -> Json:
        recovery = self._runtime.recovery.view
        return self._read(lambda world: inbox.view(world, recovery))

    async def diff(self, call: Call) -> Json:
        old, new = self._runtime.read(lambda world: inbox.definitions(world, call.path["id"]))
        return {"diff": self._redact(await self._slowly(inbox.definition_diff, old, new))}

    async def runs(self, call: Call) -> Json:
        search = call.arguments(run_list.Search)
        return self._read(lambda world: run_list.search(world, search))

    async def find(self, call: Call) -> Json:
        reference = call.arguments(_Reference).run
        return self._runtime.read(lambda world: run_list.find(world, reference))

    async def run(self, call: Call) -> Any:
        return self._redact(await self._pages.view(call.path["id"], call.arguments(_Page).before))

    async def export(self, call: Call) -> web.Response:
        record = await audit.record(self._runtime, self._backend.lease, call.path["id"])
        body = await self._slowly(_encode_in_pieces, record, self._redact)
        return web.Response(body=body, content_type="application/json")

    async def artifact(self, call: Call) -> web.Response:
        def read() -> Any:
            content = self._backend.artifacts.read(call.path["sha256"])
            return self._redact(content.decode(errors="replace"))

        try:
            return web.Response(text=await asyncio.to_thread(read))
        except ArtifactError as error:
            raise Refusal("not_found", str(error)) from None

    async def command(self, call: Call) -> Any:
        command = payloads.command_from(call.path["verb"], payloads.parse_json(call.body))
        return self._redact(await self._runtime.execute(command, call.sender))

    async def flows(self, _call: Call) -> Json:
        listed = [
            self._read(partial(flow_views.summary, self._runtime, name=name))
            async for name in audit.in_turns(flow_views.names(self._runtime))
        ]
        return {"flows": listed, "budget": self._read(overview.home_budget)}

    async def open_flow(self, call: Call) -> Json:
        name = call.arguments(_Flow).flow
        # Not redacted: it is saved back as it is, and it names its secrets without holding them.
        file = await asyncio.to_thread(self._editor.read, name)
        view = self._read(partial(flow_views.summary, self._runtime, name=name))
        view |= self._read(partial(flow_views.details, name=name))
        if file is None and view["definition_hash"] is None and view["error"] is None:
            raise Refusal("unknown_flow", f"No flow '{name}'.")
        return view | {"file": file}

    async def check_flow(self, call: Call) -> Any:
        draft = call.arguments(_Draft)
        return self._redact(await self._slowly(self._editor.check, draft.flow, draft.text))

    async def save_flow(self, call: Call) -> Json:
        draft = call.arguments(_Draft)
        reply = await self._slowly(self._editor.save, draft.flow, draft.text, draft.base)
        await self._take_saved_files()
        return reply

    async def _take_saved_files(self) -> None:
        """So that a start which follows a save runs what was saved."""
        self._runtime.flows.refresh()
        if self._runtime.library.unsettled:
            await asyncio.sleep(SCAN_AGAIN_S)
            self._runtime.flows.refresh()
        await self._runtime.stored()

    async def drill(self, call: Call) -> Any:
        asked = call.arguments(_Drill)
        return await self._workshop.drill(self._editor.existing(asked.flow), asked.input)

    async def import_flows(self, call: Call) -> Json:
        reply = await self._workshop.import_flows(call.arguments(_Import).save)
        await self._take_saved_files()
        return reply


def _encode_in_pieces(record: Json, redact: Callable[[Any, str], Any]) -> bytes:
    """One call for a long run's whole record would keep the interpreter from every other thread."""

    def encode(value: Any, key: str) -> bytes:
        if isinstance(value, list):
            return b"[" + b",".join(encode(item, key) for item in value) + b"]"
        return to_json(redact(value, key), inf_nan_mode="null")

    members = (to_json(key) + b":" + encode(value, key) for key, value in record.items())
    return b"{" + b",".join(members) + b"}"
