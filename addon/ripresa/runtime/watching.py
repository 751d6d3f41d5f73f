"""Starts the right watcher for a trigger or a condition, and applies what all triggers share."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ripresa.language.scalars import as_boolean
from ripresa.language.values import Condition, Context, TemplateError, Value
from ripresa.runtime.surroundings import Cancel, Job, Surroundings


def _nothing() -> None:
    pass


def watch(around: Surroundings, context: Callable[[], Context], job: Job) -> Cancel:
    """`job.spec` is a trigger in canonical spelling, or `{"condition": source}`."""
    try:
        if "trigger" in job.spec:
            return _watch_trigger(around, context, job)
        condition = Condition(job.spec["condition"])
        if condition.is_local:
            return _watch_clock(condition, context, job) if condition.reads_clock else _nothing
        return _watcher(around, "condition")(replace(job, spec=condition.source))
    except (TemplateError, ValueError) as error:
        job.fail(str(error))
        return _nothing


def _watcher(around: Surroundings, kind: str) -> Callable[[Job], Cancel]:
    watcher = around.watchers.get(kind) or around.watchers.get("*")
    if watcher is None:
        raise ValueError(f"A '{kind}' trigger needs Home Assistant, which is not set up.")
    return watcher


def _watch_trigger(around: Surroundings, context: Callable[[], Context], job: Job) -> Cancel:
    spec = Value(job.spec).with_secrets(context())
    if not as_boolean(Value(spec.get("enabled", True)).render(job.variables, context())):
        return _nothing
    common = {"platform": spec["trigger"], "alias": spec.get("alias")}
    names = {key: spec[key] for key in ("id", "idx") if key in spec}

    def fire(data: dict[str, Any], memo: Any) -> None:
        job.fire(common | data | names, memo)

    own = {key: value for key, value in spec.items() if key != "idx"}
    return _watcher(around, spec["trigger"])(replace(job, spec=own, fire=fire))


def _watch_clock(condition: Condition, context: Callable[[], Context], job: Job) -> Cancel:
    """Home Assistant looks at a template that uses the time once a minute. So do we."""

    async def look() -> None:
        while True:
            try:
                if condition.render(job.variables, context()):
                    job.fire({}, None)
                    return
            except TemplateError as error:
                job.fail(str(error))
                return
            await asyncio.sleep(60.001 - context().now % 60)

    task = asyncio.create_task(look())

    def cancel() -> None:
        task.cancel()

    return cancel
