"""Turning a request away before its upload is read: no token, too large, or one too many."""

import asyncio
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from affetto.serving.metrics import Metrics

STALLED_SECONDS = 20.0


@dataclass(frozen=True)
class Limits:
    megabytes: int
    seconds: int
    requests: int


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
        if path == "/predict":
            with self.metrics.request(send) as counted:
                await self._admit(scope, receive, counted)
        elif path == "/metrics" and (error := self._stranger(Headers(scope=scope))):
            await refusal(error)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        stated = int(headers.get("content-length", 0))
        if error := self._stranger(headers) or self._large(stated) or self._crowded():
            await refusal(error)(scope, receive, send)
            return
        received = 0

        async def watched() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload stalled. Send it again.") from None
            received += len(message.get("body", b""))
            if error := self._large(received):
                raise error
            return message

        self.in_flight += 1
        try:
            await self.app(scope, watched, send)
        finally:
            self.in_flight -= 1

    def _stranger(self, headers: Headers) -> HTTPException | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.token is None or (
            scheme.lower() == "bearer"
            and secrets.compare_digest(given.encode("latin-1"), self.token.encode())
        ):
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
