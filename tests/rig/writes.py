"""From the keys of a `write`, as YAML on one line, to its order or to a flow that makes it."""

from ripresa.engine.steps.write_order import describe
from ripresa.language.definition import load_text
from ripresa.language.values import Context

LONG_ENOUGH_S = 250


def load(write, folder=None):
    return load_text("flow", f"sequence:\n  - write: {{{write}}}\n", folder=folder)


def order_of(step, correlation_id="run-0-1", **variables):
    scope = {"correlation_id": correlation_id, **variables}
    return describe(
        lambda value, extra: value.render(scope | extra, Context(0)),
        step,
        correlation_id,
        lambda names: {name: scope[name] for name in names if name in scope},
    )


def order(write, folder=None, **variables):
    return order_of(load(write, folder).flow.sequence[0], **variables)


def flow(write):
    return f"""
    mode: parallel
    sequence:
      - write: {{{write}}}
        response_variable: wrote
      - {{stop: done, response_variable: wrote}}
    """


def outcome(home, run):
    """The write's status, else why the run failed or is held."""
    home.wait(LONG_ENOUGH_S)
    state = home.state(run)
    if state["result"]:
        return state["result"]["status"]
    return home.cause(run) or home.error(run)
