"""The engine's life, from taking the lease to giving it back."""

import asyncio
import gc
import logging
import os
import signal
from contextlib import AsyncExitStack, suppress
from datetime import UTC, tzinfo
from functools import partial
from hashlib import sha256
from pathlib import Path
from zoneinfo import ZoneInfo

from ripresa import __version__, logs
from ripresa.cli.first_start import prepare_flows_folder
from ripresa.cli.parts import Engine, plug_all
from ripresa.connections.locate import locate_broker, serve_mdns
from ripresa.connections.mqtt import MqttBroker
from ripresa.connections.mqtt_address import parse_address
from ripresa.connections.supervisor import clock_is_synchronised
from ripresa.engine.world import Policy
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.journal.journal import Journal
from ripresa.language.library import Library
from ripresa.runtime import backups
from ripresa.runtime.lease import Lease
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.surroundings import Boot, Surroundings
from ripresa.settings import Settings

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    task = asyncio.current_task()
    assert task is not None
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, _stop_once, task)
    with suppress(asyncio.CancelledError):
        lease = await Lease.acquire(settings.data, settings.lease_timeout_s)
        with suppress(asyncio.CancelledError):
            await _run(settings, lease)
        backups.discard_snapshot(settings.data)
        lease.release()
        log.info("Stopped.")


def _stop_once(task: "asyncio.Task[None]") -> None:
    if not task.cancelling():
        task.cancel()


async def _run(settings: Settings, lease: Lease) -> None:
    restored = backups.was_restored(lease)
    boot = Boot(
        lease.epoch, lease.last_seen, lease.stopped_cleanly, lease.rebooted, restored, lease.culprit
    )
    journal_file = settings.data / backups.JOURNAL_FILE
    prepare_flows_folder(settings, first_start=not journal_file.exists())
    async with AsyncExitStack() as closing:
        suspect = restored or (lease.rebooted and not lease.stopped_cleanly)
        journal = Journal(journal_file, suspect=suspect)
        closing.callback(journal.close)
        library = Library(settings.flows, cache=settings.data / "flows.cache")
        # What was imported lives for good, so the collector need not look at it.
        gc.freeze()
        gc.enable()
        runtime = Runtime(journal, library, _surroundings(settings, lease), boot)
        runtime.flows.listeners.append(lambda _: logs.hide(*map(str, library.secrets.values())))
        # One session for each prefix, so that a new data folder still gets the waiting commands.
        broker = MqttBroker(
            partial(locate_broker, settings), settings.prefix, f"{settings.prefix}-engine"
        )
        closing.push_async_callback(broker.close)
        mqtt = MqttInterface(runtime, broker, settings.prefix)
        closing.callback(mqtt.stop)
        engine = Engine(settings, lease, runtime, mqtt, closing)
        plug_all(engine)
        closing.callback(runtime.stop)
        await runtime.start()
        lease.heed()
        if restored:
            backups.accept_restore(lease)
        log.info(
            "Ripresa %s started with %d flows and %d unfinished runs.",
            __version__,
            len(library.flows),
            runtime.recovery.view["resumed"],
        )
        if settings.mdns:
            engine.tasks.append(partial(serve_mdns, settings))
        await _run_tasks(engine, broker)


async def _run_tasks(engine: Engine, broker: MqttBroker) -> None:
    # The broker's task is not cancelled: closing it says goodbye first.
    connection = asyncio.create_task(broker.run())
    tasks = [asyncio.create_task(start()) for start in engine.tasks]
    try:
        waiting = [connection, engine.runtime.loop.failed, *tasks]
        done, _ = await asyncio.wait(waiting, return_when=asyncio.FIRST_EXCEPTION)
        for finished in done:
            finished.result()
    finally:
        engine.runtime.stop()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _surroundings(settings: Settings, lease: Lease) -> Surroundings:
    zone = ZoneInfo(settings.timezone) if settings.timezone else _system_zone()
    limits = settings.daily_budget
    login = _broker_identity(settings)
    return Surroundings(
        policy=Policy(settings.default_approvers, limits.max_cost_units, limits.max_tokens),
        is_synchronised=partial(clock_is_synchronised, settings),
        zone=lambda: zone,
        mark=lease.mark,
        fingerprints={"broker": lambda _: login},
    )


def _broker_identity(settings: Settings) -> str | None:
    """Who we are to the broker. A new password, port or address is still the same login."""
    if settings.broker is None:
        return None
    return sha256(repr(parse_address(settings.broker).user).encode()).hexdigest()[:16]


def _system_zone() -> tzinfo:
    with suppress(KeyError, ValueError):
        return ZoneInfo(os.environ["TZ"].removeprefix(":"))
    with suppress(OSError, ValueError), Path("/etc/localtime").open("rb") as file:
        return ZoneInfo.from_file(file)
    return UTC
