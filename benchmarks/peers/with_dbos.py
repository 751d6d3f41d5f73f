"""The workloads on DBOS, with SQLite in WAL mode."""

import asyncio
import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SetWorkflowID

THREADS = 8
POLL_S = 0.05


@DBOS.step()
def add_one(count):
    return count + 1


@DBOS.step()
def write(count):
    Peer.lamp.write()
    return count + 1


def ten_times(step):
    count = 0
    for _ in range(10):
        count = step(count)
    return count


@DBOS.workflow()
def ten_steps():
    return ten_times(add_one)


@DBOS.workflow()
def ten_writes():
    return ten_times(write)


# Async, or each parked run would hold a thread.
@DBOS.workflow()
async def parked():
    return await DBOS.recv_async("go", timeout_seconds=86_400)


class Peer:
    def __init__(self, folder, lamp):
        Peer.lamp = lamp
        database = folder / "dbos.db"
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
        DBOS(
            config={
                "name": "benchmark",
                "system_database_url": f"sqlite:///{database}",
                "log_level": "ERROR",
                "enable_otlp": False,
            }
        )
        DBOS.launch()
        self.ten_steps = ten_steps
        self.ten_writes = ten_writes

    def at_once(self, count):
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(lambda _: ten_steps(), range(count)))

    def park(self, count):
        async def start_all():
            for number in range(count):
                with SetWorkflowID(f"parked-{number}"):
                    await DBOS.start_workflow_async(parked)

        # The runs live on this loop, so it has to keep turning.
        loop = asyncio.new_event_loop()
        ThreadPoolExecutor(1).submit(loop.run_forever)
        asyncio.run_coroutine_threadsafe(start_all(), loop).result()

    def finish_parked(self, number):
        DBOS.send(f"parked-{number}", "go", topic="go")
        return DBOS.retrieve_workflow(f"parked-{number}").get_result(polling_interval_sec=POLL_S)
