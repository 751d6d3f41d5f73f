"""What can go wrong with a model server, and one HTTP request to one."""

import asyncio
import json
import math
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

# A small computer needs minutes for a long answer.
ANSWER_TIMEOUT_S = 600.0
CONNECT_TIMEOUT_S = 10.0
MAX_ANSWER_BYTES = 4 << 20
_MAX_RETRY_AFTER_S = 86_400.0


class Unavailable(Exception):
    """The server did no work, and should be asked again later."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Refused(Exception):
    """The server will not do this, however often it is asked."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Broken(Exception):
    """The request left, and no usable answer came back."""


def address_of(url: str) -> str:
    """For messages: a URL may carry a password."""
    return urlsplit(url).netloc.rpartition("@")[2]


class HttpEndpoint:
    def __init__(
        self, url: str, api_key: str | None, wall_clock: Callable[[], float] = time.time
    ) -> None:
        self._url = urlsplit(url)
        self._api_key = api_key
        self._wall_clock = wall_clock
        self.address = address_of(url)
        # A rate limit is the server's, so it holds back every run.
        self._limited_until = 0.0

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        import aiohttp

        now = asyncio.get_running_loop().time
        if (rest_s := self._limited_until - now()) > 0:
            raise Unavailable(f"{self.address} is limiting our requests.", rest_s)
        url = self._url._replace(path=(self._url.path.rstrip("/") or "/v1") + path).geturl()
        headers = {"Authorization": f"Bearer {self._api_key}"} if self._api_key else {}
        timeout = aiohttp.ClientTimeout(total=ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S)
        content = bytearray()
        try:
            # A connection of its own and no redirects, so that nothing resends the request.
            async with (
                aiohttp.ClientSession(timeout=timeout) as session,
                session.post(url, headers=headers, allow_redirects=False, **body) as response,
            ):
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > MAX_ANSWER_BYTES:
                        raise Broken(f"{self.address} sent more than {MAX_ANSWER_BYTES:,} bytes.")
        except aiohttp.ClientSSLError as error:
            raise Refused("model_error", f"{self.address} cannot be trusted: {error}") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise Unavailable(f"{self.address} cannot be reached.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Broken(f"{self.address} did not answer ({type(error).__name__}).") from None

        try:
            answer = json.loads(content)
        except (ValueError, RecursionError):
            answer = None
        if response.status == 200:
            if not isinstance(answer, dict):
                raise Broken(f"{self.address} did not answer in JSON. Is the URL right?")
            return answer
        message = f"{self.address} answered {response.status}: {self._reason(answer, content)}"
        # An empty account is also a 429, but no wait cures it.
        if response.status in (429, 503, 529) and b"insufficient_quota" not in content:
            after_s = self._retry_after_s(response.headers.get("Retry-After", ""))
            self._limited_until = max(self._limited_until, now() + (after_s or 0))
            raise Unavailable(message, after_s)
        if response.status >= 500 or response.status == 408:
            raise Broken(message)
        raise Refused("not_authorized" if response.status in (401, 403) else "model_error", message)

    def _reason(self, answer: Any, content: bytearray) -> str:
        error = answer.get("error") if isinstance(answer, dict) else None
        reason = error.get("message") if isinstance(error, dict) else error
        text = storable(str(reason or content.decode(errors="replace")))
        return (text.replace(self._api_key, "***") if self._api_key else text)[:300]

    def _retry_after_s(self, header: str) -> float | None:
        try:
            rest_s = float(header)
        except ValueError:
            try:
                rest_s = parsedate_to_datetime(header).timestamp() - self._wall_clock()
            except ValueError:
                return None
        return None if math.isnan(rest_s) or rest_s <= 0 else min(rest_s, _MAX_RETRY_AFTER_S)


def storable(text: str) -> str:
    """JSON can spell half a character, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
