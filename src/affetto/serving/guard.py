"""Turning a request away: no token, too large, too slow, or one too many."""

import asyncio
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from affetto.serving.metrics import Metrics

T = TypeVar("T")

STALLED_SECONDS = 20.0
SLOWEST_UPLOAD = 4000  # bytes a second
SECURED = ("/drift", "/metrics", "/token")  # beside /predict and /stream, which have limits too


@dataclass(frozen=True)
class Limits:
    megabytes: int
    seconds: int
    requests: int
    streams: int = 16


class Pace:
    """Waiting for a client spends its time in hand, and its bytes earn that time back.

    A limit on each wait alone would let a byte now and then hold a place for good.
    """

    def __init__(self, slowest: float) -> None:
        self.slowest, self.in_hand = slowest, STALLED_SECONDS

    async def wait(self, client: Awaitable[T]) -> T:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self.in_hand
        async with asyncio.timeout_at(deadline):
            result = await client
        self.in_hand = deadline - clock()
        return result

    def earn(self, size: int) -> None:
        self.in_hand = min(self.in_hand + size / self.slowest, STALLED_SECONDS)


def bearer(headers: Headers) -> str:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return given if scheme.lower() == "bearer" else ""


def opens(given: str, token: str | None) -> bool:
    return token is None or (given.isascii() and secrets.compare_digest(given, token))


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


@dataclass
class Guard:
    app: ASGIApp
    token: str | None
    limits: Limits
    metrics: Metrics
    in_flight: int = 0  # only the event loop touches it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif path == "/predict":
            with self.metrics.request(send) as counted:
                await self._admit(scope, receive, counted)
        elif path in SECURED and (error := self._stranger(Headers(scope=scope))):
            await refusal(error)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        stated = int(headers.get("content-length", 0))
        if error := self._stranger(headers) or self._large(stated) or self._crowded():
            await refusal(error)(scope, receive, send)
            return
        received, pace = 0, Pace(SLOWEST_UPLOAD)

        async def watched() -> Message:
            nonlocal received
            try:
                message = await pace.wait(receive())
            except TimeoutError:
                cause = f"The upload stalled, or stayed under {SLOWEST_UPLOAD // 1000} kB a second."
                raise HTTPException(
                    408, f"{cause} Send it again.", {"Connection": "close"}
                ) from None
            pace.earn(size := len(message.get("body", b"")))
            received += size
            if error := self._large(received):
                raise error
            return message

        self.in_flight += 1
        try:
            await self.app(scope, watched, send)
        finally:
            self.in_flight -= 1

    def _stranger(self, headers: Headers) -> HTTPException | None:
        if opens(bearer(headers), self.token):
            return None
        cause = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
        return HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    def _large(self, size: int) -> HTTPException | None:
        if size <= self.limits.megabytes * 10**6:
            return None
        cause = f"The upload is over the limit of {self.limits.megabytes} MB."
        return HTTPException(413, f"{cause} Compress it, or send it in parts.")

    def _crowded(self) -> HTTPException | None:
        if self.in_flight < self.limits.requests:
            return None
        cause = f"The server is at its limit of {self.limits.requests} requests at once."
        return HTTPException(429, f"{cause} Try again in a moment.", {"Retry-After": "1"})
