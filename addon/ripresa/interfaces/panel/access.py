"""Who may use the API: an administrator who comes through ingress, or whoever has the token."""

import asyncio
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from ripresa.connections.home_assistant import Refused, users
from ripresa.engine.commands import Sender
from ripresa.engine.errors import Refusal
from ripresa.interfaces.panel.backend import Backend
from ripresa.settings import Settings

# Other add-ons share its network, and can send any header they like.
SUPERVISOR_ADDRESS = "172.30.32.2"
ADMINISTRATORS = "system-admin"
# No page of another site can set a header of its own here, since we grant no preflight.
OWN_PAGE_HEADER = "X-Ripresa"
# So long may someone who is no longer an administrator still get in.
USERS_FRESH_S = 5.0
USERS_TIMEOUT_S = 5.0


def ingress_address(settings: Settings) -> str | None:
    if not settings.in_addon:
        return None
    try:
        return str(ip_address(urlsplit(settings.supervisor_url).hostname or ""))
    except ValueError:
        return SUPERVISOR_ADDRESS


class Access:
    def __init__(self, backend: Backend, token: str) -> None:
        self._home = backend.home
        self._token = token.encode()
        self._ingress = ingress_address(backend.settings)
        self._administrators: dict[str, tuple[str, ...]] = {}
        self._fresh_until = 0.0
        self._asking = asyncio.Lock()

    async def sender(self, request: web.Request, *, is_api: bool = True) -> Sender:
        """Raises Refusal for anyone who may not come in."""
        headers = request.headers
        if is_api and headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise Refusal("not_allowed", "Another site cannot use Ripresa.")
        scheme, _, offered = headers.get("Authorization", "").partition(" ")
        offered_bytes = offered.strip().encode(errors="replace")
        if scheme.lower() == "bearer" and compare_digest(offered_bytes, self._token):
            return Sender()
        if self._ingress is None or request.remote != self._ingress:
            raise Refusal("unauthorized", "Send the token from the data folder's 'token' file.")
        # Ingress goes by a cookie, which a browser adds whoever asks.
        if is_api and OWN_PAGE_HEADER not in headers:
            raise Refusal("not_allowed", f"Through ingress, a request needs {OWN_PAGE_HEADER}.")
        user_id = headers.get("X-Remote-User-Id")
        names = user_id and (await self._current_administrators()).get(user_id)
        if not names:
            raise Refusal("not_allowed", "Only Home Assistant's administrators can use Ripresa.")
        return Sender(user=names)

    async def _current_administrators(self) -> dict[str, tuple[str, ...]]:
        """Ingress says who it is, and lets in users of any role."""
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(USERS_TIMEOUT_S), self._asking:
                if self._home and loop.time() >= self._fresh_until:
                    self._administrators = {
                        user["id"]: tuple(
                            filter(None, (user["name"], user["username"], user["id"]))
                        )
                        for user in await users(self._home)
                        if user["is_active"]
                        and (user["is_owner"] or ADMINISTRATORS in user["group_ids"])
                    }
                    self._fresh_until = loop.time() + USERS_FRESH_S
        except (TimeoutError, Refused):
            raise Refusal("unavailable", "Home Assistant has not yet said who you are.") from None
        return self._administrators
