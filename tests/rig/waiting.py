"""Waiting on conditions. The deadline only bounds a failure, so it is generous."""

import asyncio
import time

TIMEOUT_S = 60.0
_POLL_S = 0.005


def _attempts(what, timeout_s):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        yield
    raise AssertionError(f"Waited {timeout_s:g} s for {what}")


def wait_until(condition, what="a condition", timeout_s=TIMEOUT_S):
    """Return the first true result of `condition()`."""
    for _ in _attempts(what, timeout_s):
        if result := condition():
            return result
        time.sleep(_POLL_S)


async def eventually(condition, what="a condition", timeout_s=TIMEOUT_S):
    """`wait_until`, for a test whose event loop must keep turning."""
    for _ in _attempts(what, timeout_s):
        if result := condition():
            return result
        await asyncio.sleep(_POLL_S)
