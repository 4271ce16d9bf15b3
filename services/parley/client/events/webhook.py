"""Posts CloudEvents in HTTP's structured mode, signed as Standard Webhooks 1.0 says."""

import asyncio
import base64
import hmac
import ipaddress
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from parley import clock
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.times import to_millis

if TYPE_CHECKING:
    import httpx2

_LONGEST_BODY = 64 * 1024  # a short answer is read only so that its connection can be used again
_GONE = 410


class Failure(NamedTuple):
    cause: str
    wait: int = 0  # the milliseconds that the receiver asked for


Send = Callable[[str, bytes], Awaitable[Failure | None]]  # takes an event's id and its JSON


class Webhook:
    """`secret` is `whsec_` and base64. Several, with spaces between, each sign every request.

    No message quotes the secret or the URL, which can hold a token too.
    """

    def __init__(self, url: str, secret: str) -> None:
        self._url = _checked(url)
        self._keys = [_key(word) for word in secret.split() or [""]]

    def headers(self, id: str, seconds: int, body: bytes) -> dict[str, str]:
        # An event's id has exactly one dot, so the signed text splits in only one way.
        signed = f"{id}.{seconds}.".encode() + body
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
        return {
            "content-type": "application/cloudevents+json; charset=utf-8",
            "webhook-id": id,
            "webhook-timestamp": str(seconds),
            "webhook-signature": " ".join(f"v1,{digest.decode()}" for digest in digests),
        }

    @asynccontextmanager
    async def open(self, timeout: float) -> AsyncIterator[Send]:
        import httpx2

        try:
            # Plain HTTP is for loopback, and must not leave the machine through a proxy.
            is_https = self._url.scheme == "https"
            http = httpx2.AsyncClient(follow_redirects=False, timeout=None, trust_env=is_https)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL):
            raise InputError("SSL_CERT_FILE or a proxy variable cannot be used") from None
        async with http:
            yield partial(self._post, http, timeout)

    async def _post(
        self, http: "httpx2.AsyncClient", timeout: float, id: str, body: bytes
    ) -> Failure | None:
        import httpx2

        headers, answer = self.headers(id, clock.now() // 1000, body), None
        try:
            async with (
                asyncio.timeout(timeout),
                http.stream("POST", self._url, content=body, headers=headers) as answer,
            ):
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > _LONGEST_BODY:
                        break
        except TimeoutError:
            if answer is None:
                return Failure(f"it did not answer in {timeout:g} s")
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            if answer is None:
                return Failure(f"the request failed: {str(error) or type(error).__name__:.200}")
        assert answer is not None
        if answer.status_code == _GONE:
            raise ParleyError("the webhook answered 410 Gone, which asks the watcher to stop")
        if answer.is_success:
            return None
        hint = ", and no redirect is followed" if answer.is_redirect else ""
        wait = _wait(answer.headers.get("retry-after", ""))
        return Failure(f"it answered {answer.status_code}{hint}", wait)


def _wait(retry_after: str) -> int:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return 1000 * int(retry_after)
    with suppress(ValueError, OverflowError):
        return to_millis(parsedate_to_datetime(retry_after)) - clock.now()
    return 0


def _key(secret: str) -> bytes:
    with suppress(ValueError):
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        if 24 <= len(key) <= 64:
            return key
    raise InputError(
        "a webhook's secret is `whsec_` and then 24 to 64 random bytes in base64, as"
        " `openssl rand -base64 32` prints them"
    )


def _checked(text: str) -> "httpx2.URL":
    import httpx2  # slow to import

    try:
        url = httpx2.URL(text.strip())
        is_usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        is_usable = False
    if not is_usable:
        raise InputError("the webhook is not a URL such as https://example.com/parley")
    if url.userinfo:
        raise InputError("the webhook's URL holds a login; have it check the signature instead")
    if url.scheme == "http" and not _is_loopback(url.host):
        raise InputError("events name what was decided, so a webhook off loopback needs https://")
    return url


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
