"""The workloads on LangGraph, with `SqliteSaver` and `durability="sync"`."""

import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

THREADS = 8


class State(TypedDict):
    count: int
    answer: str


def add_one(state):
    return {"count": state["count"] + 1}


def wait_for_signal(_state):
    return {"answer": interrupt("go")}


class Peer:
    def __init__(self, folder, lamp):
        def write(state):
            lamp.write()
            return add_one(state)

        connection = sqlite3.connect(folder / "checkpoints.db", check_same_thread=False)
        self._saver = SqliteSaver(connection)
        self._steps = self._chain([add_one] * 10)
        self._writes = self._chain([write] * 10)
        self._parked = self._chain([wait_for_signal])

    def _chain(self, steps):
        graph = StateGraph(State)
        graph.add_sequence([(f"step_{number}", step) for number, step in enumerate(steps)])
        graph.add_edge(START, "step_0")
        return graph.compile(checkpointer=self._saver)

    def _invoke(self, graph, given, thread_id=None):
        config = {"configurable": {"thread_id": thread_id or uuid.uuid4().hex}}
        return graph.invoke(given, config, durability="sync")

    def ten_steps(self):
        return self._invoke(self._steps, {"count": 0})["count"]

    def ten_writes(self):
        return self._invoke(self._writes, {"count": 0})["count"]

    def at_once(self, count):
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(lambda _: self.ten_steps(), range(count)))

    def park(self, count):
        for number in range(count):
            self._invoke(self._parked, {"count": 0}, f"parked-{number}")

    def finish_parked(self, number):
        return self._invoke(self._parked, Command(resume="go"), f"parked-{number}")["answer"]
