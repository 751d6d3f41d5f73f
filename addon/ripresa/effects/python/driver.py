"""Carries out `call`. Each call has a process to itself, so nothing that it does harms another."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from ripresa.effects.driver import Report
from ripresa.effects.python.process import Json, Process
from ripresa.engine.effect import Effect, Outcome, Progress, Reading
from ripresa.language.action_folder import ActionFolder, Declared

log = logging.getLogger(__name__)

# A process is kept this long for the next call, which then need not import again.
IDLE_S = 600.0


class PythonDriver:
    def __init__(self, folder: ActionFolder, stored: Callable[[], Awaitable[None]]) -> None:
        self._folder = folder
        self._stored = stored
        self._tasks: dict[str, asyncio.Task[None]] = {}
        # By file, each with the timer that ends it. The last was used last.
        self._idle: dict[str, dict[Process, asyncio.TimerHandle]] = defaultdict(dict)
        # By action and limit, so that one that hangs holds up no other.
        self._places: dict[tuple[str, int], asyncio.Semaphore] = {}

    def send(self, effect: Effect, report: Report) -> None:
        name = effect.order.request["action"]
        if declared := self._folder.actions.get(name):
            self._begin(effect, self._send(declared, effect, report))
        else:
            report(Outcome("failed", code="unknown_action", message=self._folder.why_missing(name)))

    def read(self, effect: Effect, report: Report) -> None:
        declared = self._folder.actions.get(effect.order.request["action"])
        if declared and declared.options.landed:
            self._begin(effect, self._read(declared, effect, report))
        else:
            report(Reading(fresh=False))

    def release(self, effect: Effect) -> None:
        if task := self._tasks.pop(effect.correlation_id, None):
            task.cancel()

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        idle = [process for processes in self._idle.values() for process in processes]
        for process in idle:
            self._retire(process)
        await asyncio.gather(*(process.end() for process in idle))

    def _begin(self, effect: Effect, work: Coroutine[Any, Any, None]) -> None:
        self.release(effect)
        self._tasks[effect.correlation_id] = asyncio.create_task(work)

    async def _send(self, declared: Declared, effect: Effect, report: Report) -> None:
        reply = await self._ask("call", declared, effect, report)
        if "returned" in reply:
            report(Outcome("done", reply["returned"]))
            return
        code = reply.get("code", "action_failed")
        message = f"{effect.order.label} failed: {reply.get('not_done') or reply.get('raised')}"
        if "raised" in reply and effect.order.effect_class == "once":
            # It may have acted first, and to `retry` a failure would repeat it.
            log.warning("%s", message)
            report(Outcome("lost", message=message))
        else:
            report(Outcome("failed", code=code, message=message, fatal=code == "invalid_input"))

    async def _read(self, declared: Declared, effect: Effect, report: Report) -> None:
        reply = await self._ask("landed", declared, effect, report)
        if "returned" not in reply:
            reason = reply.get("not_done") or reply.get("raised")
            log.warning("Asking whether %s landed failed: %s", effect.order.label, reason)
        landed = reply.get("landed")
        result = reply.get("returned")
        report(
            Reading(landed is not None, bool(landed), proven_absent=landed is False, result=result)
        )

    async def _ask(self, verb: str, declared: Declared, effect: Effect, report: Report) -> Json:
        async def save(progress: Any, note: str) -> None:
            report(Progress(progress, note))
            await self._stored()

        request, options = effect.order.request, declared.options
        timeout_s = request["timeout_s"] or options.timeout_s
        context = {
            "correlation_id": effect.correlation_id,
            "attempt": effect.sends,
            "progress": effect.progress,
        }
        call = {"verb": verb, "action": declared.name, "data": request["data"], "context": context}
        limit = options.max_parallel
        async with self._places.setdefault((declared.name, limit), asyncio.Semaphore(limit)):
            process, kept = self._take_idle(declared), False
            try:
                if process is None:
                    process = Process(declared)
                    if problem := await self._start(process):
                        return {"not_done": f"{declared.module}.py does not load: {problem}"}
                reply = await process.ask(call, timeout_s, save)
                if "raised" in reply:
                    # Whatever it left running must be over before anyone asks whether it landed.
                    await process.end()
                else:
                    kept = True
                    retire = asyncio.get_running_loop().call_later(IDLE_S, self._retire, process)
                    self._idle[process.module][process] = retire
                return reply
            finally:
                if process and not kept:
                    process.kill()

    async def _start(self, process: Process) -> str | None:
        try:
            return await process.start(self._folder.folder)
        except OSError as error:
            return f"no process could be started ({error})"

    def _take_idle(self, declared: Declared) -> Process | None:
        idle = self._idle[declared.module]
        while idle:
            process, timer = idle.popitem()
            timer.cancel()
            if process.is_alive and process.texts == declared.texts:
                return process
            process.kill()
        return None

    def _retire(self, process: Process) -> None:
        self._idle[process.module].pop(process).cancel()
        process.kill()
