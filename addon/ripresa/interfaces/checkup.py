"""The checks behind `ripresa doctor`. They are safe beside a running engine."""

import asyncio
import functools
import os
import shlex
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ripresa.connections.broker import Message
from ripresa.connections.locate import locate_broker, suggest_home_assistant
from ripresa.connections.mqtt import MqttBroker
from ripresa.connections.supervisor import clock_is_synchronised
from ripresa.language.library import Library
from ripresa.language.steps.write import WriteStep
from ripresa.runtime.backups import JOURNAL_FILE, open_read_only
from ripresa.runtime.heartbeat import read_heartbeat
from ripresa.settings import Settings, variable_of

_ANSWER_TIMEOUT_S = 20.0
_LOW_SPACE_BYTES = 200 * 2**20
_SLOW_SYNC_S = 0.5
_CLOCK_TOLERANCE_S = 60.0
_SHARED_FILE_SYSTEMS = {"nfs", "nfs4", "cifs", "smb3", "9p", "fuse.sshfs"}
_FLEETING_FILE_SYSTEMS = {"tmpfs", "ramfs", "overlay"}


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "problem"]
    message: str


async def examine(settings: Settings) -> list[Finding]:
    library = Library(settings.flows)
    library.refresh()
    local = [_check_engine(settings.data), _check_flows(library), *check_storage(settings.data)]
    broker, home, clock = await asyncio.gather(
        _check_broker(settings, library), _check_home_assistant(settings), _check_clock(settings)
    )
    return [*local, *broker, home, clock]


def _check_engine(data: Path) -> Finding:
    found = functools.partial(Finding, "engine")
    try:
        heartbeat = read_heartbeat(data)
    except OSError as error:
        return found("warning", f"Cannot look in {data}: {error.strerror}.")
    if heartbeat is None:
        return found("warning", f"Not running on {data}. Start it with `ripresa serve`.")
    if heartbeat[1] <= 0:
        return found("problem", "Frozen. Run `ripresa serve` again, and it takes over.")
    return found("ok", f"Running on {data}.")


def _check_flows(library: Library) -> Finding:
    found = functools.partial(Finding, "flows")
    if not library.folder.is_dir():
        return found("problem", f"There is no folder {library.folder}. Check the flows setting.")
    if library.errors:
        broken = ", ".join(sorted(library.errors))
        return found("problem", f"Not loading: {broken}. Run `ripresa check {library.folder}`.")
    return found("ok", f"{len(library.flows)} in {library.folder}.")


def check_storage(data: Path) -> Iterator[Finding]:
    found = functools.partial(Finding, "storage")
    try:
        folder = next(path for path in (data, *data.parents) if path.exists())
        sync_s = _time_a_sync(folder)
    except OSError as error:
        yield found(
            "problem",
            f"Cannot write in {data}: {error.strerror}. Check the data setting, the free space,"
            " and that you are the user that Ripresa runs as.",
        )
        return
    free_bytes, kind = shutil.disk_usage(folder).free, _file_system(folder)
    measured = f"{free_bytes // 2**20:,} MiB free, and a synced write takes {sync_s * 1000:.1f} ms."
    if free_bytes < _LOW_SPACE_BYTES:
        yield found("warning", f"{measured} Free some space, or lower keep_days.")
    elif sync_s > _SLOW_SYNC_S:
        yield found("warning", f"{measured} The disk is busy or wearing out. Keep a backup.")
    else:
        yield found("ok", measured)
    if kind in _SHARED_FILE_SYSTEMS:
        yield found("problem", f"SQLite is not safe on {kind}. Move {data} to a local disk.")
    elif kind in _FLEETING_FILE_SYSTEMS:
        yield found("warning", f"{data} is on {kind}, which may not last. Use a disk or a volume.")
    if (data / JOURNAL_FILE).exists():
        yield _check_journal(data / JOURNAL_FILE)


def _time_a_sync(folder: Path) -> float:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        started_s = time.monotonic()
        file.write(bytes(4096))
        os.fsync(file.fileno())
        return time.monotonic() - started_s


def _file_system(folder: Path) -> str | None:
    table = Path("/proc/self/mounts")
    mounts = [line.split() for line in table.read_text().splitlines()] if table.exists() else []
    kinds = {Path(point.replace("\\040", " ")): kind for _, point, kind, *_ in mounts}
    folder = folder.resolve()
    return next((kinds[path] for path in (folder, *folder.parents) if path in kinds), None)


def _check_journal(journal: Path) -> Finding:
    try:
        with closing(open_read_only(journal)) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict == "ok":
        return Finding("journal", "ok", f"Intact, {journal.stat().st_size / 2**20:.1f} MiB.")
    damage = " ".join(verdict.split())
    return Finding("journal", "problem", f"{journal} is damaged ({damage}). Restore a backup.")


async def _check_broker(settings: Settings, library: Library) -> list[Finding]:
    found = functools.partial(Finding, "broker")
    prefix = settings.prefix
    broker = MqttBroker(functools.partial(locate_broker, settings), prefix, client_id=None)
    retained: set[str] = set()
    echoes: list[Message] = []

    def note(message: Message) -> None:
        if message.retained:
            retained.add(message.topic)

    ours = {f"{prefix}/cmd/#", f"{prefix}/flows/+/dispatch"}
    for topic_filter in sorted(ours | _device_topics(library)):
        broker.subscribe(topic_filter, note)
    echo_topic = f"{prefix}/doctor/{os.urandom(4).hex()}"
    broker.subscribe(echo_topic, echoes.append)
    connection = asyncio.create_task(broker.run())
    try:
        await _until(lambda: broker.connected or broker.problem)
        if not broker.connected:
            return [found("problem", broker.problem or "No answer. Check the broker setting.")]
        # Our own message comes back behind every retained one, so then the list is whole.
        broker.publish(echo_topic, b"echo")
        if not await _until(lambda: echoes):
            return [found("problem", f"It drops our messages. Allow {prefix}/# in its ACL.")]
        if broker.protocol_version == 5:
            link = found("ok", "Connected with MQTT 5.")
        else:
            link = found("warning", "Only MQTT 3.1.1, so a late write cannot expire. Upgrade it.")
        return [link, *_describe_retained(retained, prefix)]
    finally:
        await broker.close()
        await connection


def _device_topics(library: Library) -> set[str]:
    return {
        str(step.write.topic.source)
        for definition in library.flows.values()
        for _, step in definition.flow.steps()
        if isinstance(step, WriteStep) and step.write.topic.is_constant
    }


def _describe_retained(topics: set[str], prefix: str) -> Iterator[Finding]:
    if not topics:
        yield Finding("retained", "ok", "No retained message on a command topic.")
    for topic in sorted(topics):
        ours = topic.startswith((f"{prefix}/cmd/", f"{prefix}/flows/"))
        harm = "Ripresa refuses it" if ours else "The device gets it again at each reconnection"
        yield Finding(
            "retained",
            "problem",
            f"A command is retained on {topic!r}. {harm}. Turn off retain in whatever sent it,"
            f" and clear it: mosquitto_pub -r -n -t {shlex.quote(topic)}",
        )


async def _check_home_assistant(settings: Settings) -> Finding:
    found = functools.partial(Finding, "home assistant")
    if not settings.home_assistant or not settings.home_assistant_token:
        try:
            advice = await suggest_home_assistant() if settings.mdns else None
        except (OSError, RuntimeError) as error:
            advice = f"mDNS does not work here: {error}."
        advice = advice or f"Set {variable_of('home_assistant')} and its token to use it."
        return found("warning", f"Not configured, so only MQTT flows can run. {advice}")

    from ripresa.connections.home_assistant import Lost, NotSent, Refused, users
    from ripresa.connections.home_assistant_socket import HomeAssistantSocket

    home = HomeAssistantSocket(settings.home_assistant, settings.home_assistant_token)
    connection = asyncio.create_task(home.run())
    try:
        await _until(lambda: home.connected or home.problem)
        if not home.connected:
            problem = (home.problem or "It has not finished starting").rstrip(".")
            return found("problem", f"{problem}. Check the home_assistant setting and its token.")
        await asyncio.wait_for(users(home), _ANSWER_TIMEOUT_S)
        return found("ok", f"Connected to version {home.config.get('version')}.")
    except Refused:
        return found("problem", "Triggers and approvers need a token made by an administrator.")
    except (Lost, NotSent, TimeoutError):
        return found("problem", "It stopped answering. Try again when it has restarted.")
    finally:
        connection.cancel()
        await asyncio.wait([connection])


async def _check_clock(settings: Settings) -> Finding:
    found = functools.partial(Finding, "clock")
    advice = "Turn on network time, for instance with `timedatectl set-ntp true`."
    journal = settings.data / JOURNAL_FILE
    ahead_s = journal.stat().st_mtime - time.time() if os.path.exists(journal) else 0
    if ahead_s > _CLOCK_TOLERANCE_S:
        minutes = round(ahead_s / 60)
        return found("problem", f"It is {minutes} min behind the journal's last write. {advice}")
    match await clock_is_synchronised(settings):
        case True:
            return found("ok", "Synchronised.")
        case False:
            return found("warning", f"Not synchronised, so runs may wait after a reboot. {advice}")
    return found("warning", "This system does not tell whether it is synchronised. Check it.")


async def _until(condition: Callable[[], object]) -> bool:
    deadline_s = time.monotonic() + _ANSWER_TIMEOUT_S
    while not condition() and time.monotonic() < deadline_s:
        await asyncio.sleep(0.02)
    return bool(condition())
