"""Every setting, and what it may be."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ripresa.setting_sources import (
    Address,
    Given,
    SettingsError,
    as_address,
    as_folder,
    given_settings,
    nearest,
    variable_of,
)

__all__ = ["Address", "DailyBudget", "Settings", "SettingsError", "load_settings", "variable_of"]


def _url(text: str, schemes: tuple[str, ...], example: str) -> str:
    try:
        parts = urlsplit(text)
        fits = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        fits = False
    if not fits or re.search(r"[\s?#]", text):
        raise ValueError(f"write it like {example}")
    return text.rstrip("/")


def _broker_url(text: str) -> str:
    """Percent-encode the login, so that a password with # or / in it works as it was typed."""
    match = re.fullmatch(r"(?:(\w+)://)?(?:(.*)@)?([^@/]*)/?", text)
    scheme, login, host = match.groups() if match else ("", "", "")
    parts = [quote(unquote(part), safe="") for part in login.split(":", 1)] if login else []
    url = f"{(scheme or 'mqtt').lower()}://{':'.join(parts)}{'@' if parts else ''}{host}"
    return _url(url, ("mqtt", "mqtts"), "mqtt://user:password@host:1883, or mqtts:// for TLS")


def _http_url(text: str) -> str:
    return _url(text, ("http", "https"), "http://host:port")


def _speech_url(text: str) -> str:
    url = text if "://" in text else f"tcp://{text}"
    return _url(url, ("tcp", "http", "https"), "tcp://core-whisper:10300")


def _prefix(text: str) -> str:
    if not re.fullmatch(r"(?!\$)[^\x00-\x20+#/]+(/[^\x00-\x20+#/]+)*/?", text):
        raise ValueError("it must be an MQTT topic without spaces or wildcards, like home/ripresa")
    return text.rstrip("/")


def _notify_action(text: str) -> str:
    if not re.fullmatch(r"([a-z0-9_]+\.)?[a-z0-9_]+", text):
        raise ValueError("it must be a Home Assistant action, like notify.mobile_app_my_phone")
    return text if "." in text else f"notify.{text}"


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"there is no time zone {name!r}; write it like Europe/Rome") from None
    return name


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("it has a space or another character that no token has; copy it again")
    return text


def _listed(value: Any) -> Any:
    """Without blanks: a form leaves one for an empty row, and as a folder it would mean "here"."""
    items = value.split(",") if isinstance(value, str) else value
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return [item.strip() for item in items if item.strip()]
    return value


def _limits(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.startswith("{"):
        return json.loads(value)
    pairs = [item.partition("=") for item in _listed(value)]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("write it like max_cost_units=500,max_tokens=200000")
    return {name.strip(): limit for name, _, limit in pairs}


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Folder = Annotated[Path, AfterValidator(as_folder)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
Token = Annotated[str, AfterValidator(_token)]


class DailyBudget(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_cost_units: int | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=0)


class Settings(BaseModel):
    """A field with a description is also a flag. Tokens have none: `ps` shows flags to anyone."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    flows: Folder = Field(default=Path("flows"), description="Folder of flows.  [./flows]")
    data: Folder = Field(description="Folder of the journal.  [~/.local/share/ripresa]")
    broker: Annotated[str, AfterValidator(_broker_url)] | None = Field(
        default=None, repr=False, description="mqtt[s]://user:password@host:port  [localhost]"
    )
    prefix: Annotated[str, AfterValidator(_prefix)] = Field(
        default="ripresa", description="Start of every MQTT topic.  [ripresa]"
    )
    home_assistant: HttpUrl | None = Field(
        default=None, description="Home Assistant's URL. Needs RIPRESA_HOME_ASSISTANT_TOKEN."
    )
    home_assistant_token: Token | None = Field(default=None, repr=False)
    listen: Annotated[Address, BeforeValidator(as_address)] = Field(
        default=Address("127.0.0.1", 8099), description="Address to serve on.  [127.0.0.1:8099]"
    )
    file_roots: Annotated[tuple[Folder, ...], BeforeValidator(_listed)] = Field(
        default=(), description="Folders that flows may read and write, with commas between."
    )
    notify: Annotated[str, AfterValidator(_notify_action)] | None = Field(
        default=None, description="Action that delivers approvals, holds and alerts."
    )
    default_approvers: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(
        default=(), description="Home Assistant users who may answer, where a flow names none."
    )
    daily_budget: Annotated[DailyBudget, BeforeValidator(_limits)] = Field(
        default=DailyBudget(), description="For the whole home: max_cost_units=N,max_tokens=N"
    )
    keep_days: int = Field(default=30, ge=1, description="Days to keep a finished run.  [30]")
    keep_runs: int = Field(default=10_000, ge=1, description="Finished runs to keep.  [10000]")
    mdns: bool = Field(default=False, description="Find services and announce Ripresa by mDNS.")
    timezone: Annotated[str, AfterValidator(_timezone)] | None = Field(
        default=None, description="For schedules.  [Home Assistant's, else the system's]"
    )
    language: Annotated[Literal["en", "it", "es"], BeforeValidator(_lowered)] | None = Field(
        default=None, description="Of notifications: en, it or es.  [Home Assistant's]"
    )
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(_lowered)
    ] = Field(default="info", description="debug, info, warning or error.  [info]")
    model_url: HttpUrl | None = Field(
        default=None, description="An OpenAI-compatible API, like http://host:11434/v1"
    )
    model: str | None = Field(default=None, description="Model for steps that name none.")
    model_api_key: Token | None = Field(default=None, repr=False)
    speech_url: Annotated[str, AfterValidator(_speech_url)] | None = Field(
        default=None, description="A speech-to-text server, like tcp://host:10300"
    )
    speech_model: str = Field(default="whisper-1", description="For an HTTP one.  [whisper-1]")
    speech_api_key: Token | None = Field(default=None, repr=False)
    lease_timeout_s: float = Field(
        default=30, ge=1, le=3600, description="Seconds until a frozen engine is replaced.  [30]"
    )
    supervisor_url: HttpUrl = "http://supervisor"
    supervisor_token: Token | None = Field(default=None, repr=False)

    @property
    def in_addon(self) -> bool:
        return self.supervisor_token is not None

    @property
    def secrets(self) -> list[str]:
        """What must never reach a log."""
        password = urlsplit(self.broker or "").password or ""
        tokens = [self.home_assistant_token, self.supervisor_token]
        keys = [self.model_api_key, self.speech_api_key]
        return [secret for secret in [password, unquote(password), *tokens, *keys] if secret]


def load_settings(
    flags: Mapping[str, Any] | None = None, environment: Mapping[str, str] = os.environ
) -> Settings:
    """Raises SettingsError. options.json is looked for in the data folder."""
    given = given_settings(Settings.model_fields, flags or {}, environment)
    try:
        settings = Settings.model_validate({name: item.value for name, item in given.items()})
    except ValidationError as error:
        raise _explain(error, given) from None
    if settings.home_assistant and not settings.home_assistant_token:
        raise SettingsError(
            "Setting home_assistant_token is missing: create a long-lived access token in your"
            f" Home Assistant profile and put it in {variable_of('home_assistant_token')}."
        )
    return _with_addon_defaults(settings) if settings.in_addon else settings


def _with_addon_defaults(settings: Settings) -> Settings:
    defaults: dict[str, Any] = {
        "file_roots": (Path("/media"), Path("/share")),
        "speech_url": "tcp://core-whisper:10300",
        # Ingress arrives over the add-ons' own network. No port is published on the host.
        "listen": Address("0.0.0.0", 8099),
    }
    update = {name: defaults[name] for name in defaults.keys() - settings.model_fields_set}
    if settings.home_assistant is None:
        update["home_assistant"] = f"{settings.supervisor_url}/core"
        update["home_assistant_token"] = settings.supervisor_token
    return settings.model_copy(update=update)


def _explain(error: ValidationError, given: Mapping[str, Given]) -> SettingsError:
    problem = error.errors()[0]
    path = [part for part in problem["loc"] if isinstance(part, str)]
    name, source = ".".join(path), given[path[0]].source
    if problem["type"] == "extra_forbidden":
        meant = nearest(path[-1].lower(), (DailyBudget if path[1:] else Settings).model_fields)
        hint = f" Did you mean {meant!r}?" if meant else ""
        return SettingsError(f"No setting {name!r} (from {source}).{hint}")
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return given[path[0]].wrong(name, reason)
