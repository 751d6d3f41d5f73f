"""The flags that commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from ripresa.logs import hide, set_up_logging
from ripresa.setting_sources import flag_of
from ripresa.settings import Settings, SettingsError, load_settings

_METAVARS = {
    "flows": "DIR",
    "data": "DIR",
    "broker": "URL",
    "home_assistant": "URL",
    "listen": "HOST:PORT",
    "file_roots": "A,B",
    "notify": "ACTION",
    "default_approvers": "A,B",
    "daily_budget": "LIMITS",
    "keep_days": "N",
    "keep_runs": "N",
    "model_url": "URL",
    "speech_url": "URL",
    "lease_timeout_s": "N",
}


class CannotStart(click.ClickException):
    """A fault that a person must mend. The keeper and systemd do not restart on its exit code."""

    exit_code = 2


def with_settings(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the flags for these settings (or for all), and call it with `settings`."""
    fields = Settings.model_fields
    flagged = names or tuple(name for name, field in fields.items() if field.description)

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def load_and_run(**arguments: Any) -> Any:
            flags = {name: arguments.pop(name) for name in flagged}
            try:
                settings = load_settings(flags)
                hide(*settings.secrets)
                set_up_logging(settings.log_level)
                return command(settings=settings, **arguments)
            except SettingsError as error:
                raise CannotStart(str(error)) from None

        for name in reversed(flagged):
            flag = flag_of(name)
            if fields[name].annotation is bool:
                flag += "/" + flag_of(f"no_{name}")
            click.option(
                flag, name, default=None, metavar=_METAVARS.get(name), help=fields[name].description
            )(load_and_run)
        return load_and_run

    return decorate
