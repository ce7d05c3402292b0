"""The WebSocket `/stream`: samples come in, and an answer goes out as each utterance ends."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.websockets import WebSocket, WebSocketDisconnect

from affetto.audio import TooLong
from affetto.errors import UserError
from affetto.inference.prediction import Segment
from affetto.parallel import cores
from affetto.serving import guard
from affetto.serving.current import Current
from affetto.serving.guard import Limits, Pace, bearer, opens
from affetto.serving.metrics import Metrics
from affetto.serving.schema import Opening

T = TypeVar("T")

MESSAGE_BYTES = 4 * 10**6
SAMPLE = np.dtype("<i2")
TURN_SECONDS = 1  # the most sound that a stream works through before the next has its turn
GATHER_SECONDS = 0.04  # between turns, since each has a cost however few samples it brings
SLOWEST = 0.25  # of real time
GONE = 499  # as nginx counts a client that left
HOW_TO_OPEN = 'Begin with JSON text, as in {"sample_rate": 16000}.'


class Streams:
    """Streams have places and threads of their own, so they take none from /predict."""

    def __init__(
        self, current: Current, token: str | None, limits: Limits, metrics: Metrics
    ) -> None:
        self.current, self.token, self.limits, self.metrics = current, token, limits, metrics
        self.workers = ThreadPoolExecutor(cores())
        self.open = 0  # only the event loop touches it
        metrics.streams_open.set_function(lambda: self.open)

    async def serve(self, socket: WebSocket) -> None:
        client, status = Client(socket), 500
        try:
            if _from_another_site(socket.headers):
                status = 403
                await socket.close()
                return
            await socket.accept()
            try:
                await self._admit(client)
                status = 200
                await client.finish(1000, {"type": "end"})
            except (HTTPException, UserError, TimeoutError) as error:
                status, cause = _refusal(error)
                await client.finish(4000 + status, {"type": "error", "error": cause})
        except WebSocketDisconnect:
            status = GONE
        finally:
            self.metrics.streams.labels(status).inc()

    async def _admit(self, client: "Client") -> None:
        opening = await client.opening()
        if not opens(opening.token or bearer(client.socket.headers), self.token):
            raise HTTPException(401, "The token is missing or wrong. Send it as `token`.")
        if self.open >= self.limits.streams:
            cause = f"The server is at its limit of {self.limits.streams} streams at once."
            raise HTTPException(429, f"{cause} Try again in a moment.")
        self.open += 1
        try:
            await self._follow(client, opening)
        finally:
            self.open -= 1

    async def _follow(self, client: "Client", opening: Opening) -> None:
        served, rate, longest = self.current.served, opening.sample_rate, self.limits.seconds
        neutral = await client.files(opening.neutral, self.limits.megabytes)
        recognizer = await self._work(served.tailored, opening.emotions, neutral, (), longest)
        del neutral
        stream = await self._work(recognizer.stream, rate)
        ready = {"type": "ready", "version": served.version, "emotions": recognizer.emotions}
        target = recognizer.bundle.target
        await client.send(ready | ({"target": target} if target else {}))
        left = longest * rate
        try:
            with Inbox(client, rate) as inbox:
                while left >= 0 and (samples := await inbox.take()) is not None:
                    if len(heard := samples[:left]):
                        self.metrics.audio.inc(len(heard) / rate)
                        await self._answer(client, await self._work(stream.push, heard))
                    left -= len(samples)
            await self._answer(client, await self._work(stream.close))
        finally:
            served.monitor.add(recognizer.profile)
        if left < 0:
            raise TooLong(f"The stream has reached the limit of {longest} s. Open another.")

    async def _answer(self, client: "Client", segments: list[Segment]) -> None:
        for segment in segments:
            self.metrics.answered(segment)
            await client.send({"type": "segment"} | segment.to_dict())

    async def _work(self, job: Callable[..., T], *arguments: Any) -> T:
        """A stream has one job at a time in the queue, so streams take turns."""
        return await asyncio.wrap_future(self.workers.submit(job, *arguments))


class Client:
    """The other end of a stream. Every wait for it has a deadline."""

    def __init__(self, socket: WebSocket) -> None:
        self.socket, self.pace = socket, Pace(guard.SLOWEST_UPLOAD)

    async def receive(self) -> bytes | str:
        message = await self.pace.wait(self.socket.receive())
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect(message["code"])
        if (content := message.get("bytes")) is None:
            return message["text"]
        self.pace.earn(len(content))
        return content

    async def opening(self) -> Opening:
        if not isinstance(text := await self.receive(), str):
            raise UserError(f"Samples came first. {HOW_TO_OPEN}")
        try:
            return Opening.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            place = next(iter(fault["loc"]), "The first message")
            raise UserError(f"{place}: {fault['msg']}. {HOW_TO_OPEN}") from None

    async def files(self, count: int, megabytes: int) -> list[bytes]:
        files: list[bytes] = []
        for _ in range(count):
            if isinstance(file := await self.receive(), str):
                raise UserError(f"`neutral` is {count}. Send each file as one binary message.")
            files.append(file)
            if sum(map(len, files)) > megabytes * 10**6:
                raise HTTPException(413, f"The neutral clips are over the limit of {megabytes} MB.")
        return files

    async def send(self, message: dict[str, Any]) -> None:
        await asyncio.wait_for(self.socket.send_json(message), guard.STALLED_SECONDS)

    async def finish(self, code: int, message: dict[str, Any]) -> None:
        with suppress(TimeoutError):
            await self.send(message)
            await asyncio.wait_for(self.socket.close(code), guard.STALLED_SECONDS)


class Inbox:
    """Gathers samples while the model works, so that a stream which fell behind catches up.

    With a turn's worth in hand it reads no more, and TCP holds the client back.
    """

    def __init__(self, client: Client, rate: int) -> None:
        self.client, self.most = client, TURN_SECONDS * rate * SAMPLE.itemsize
        self.held = bytearray()
        self.arrived, self.taken = asyncio.Event(), asyncio.Event()
        client.pace = Pace(SLOWEST * rate * SAMPLE.itemsize)

    def __enter__(self) -> "Inbox":
        self.reading = asyncio.create_task(self._read())
        self.reading.add_done_callback(lambda _: self.arrived.set())
        return self

    def __exit__(self, *_: object) -> None:
        if not self.reading.cancel() and not self.reading.cancelled():
            self.reading.exception()  # else asyncio logs that nobody looked at it

    async def take(self) -> np.ndarray | None:
        """The next samples, or None once the client has said that there are no more."""
        if len(self.held) < self.most:
            await asyncio.wait([self.reading], timeout=GATHER_SECONDS)
        while len(self.held) < SAMPLE.itemsize:
            if self.reading.done():
                return self.reading.result()
            self.arrived.clear()
            await self.arrived.wait()
        size = min(len(self.held) - len(self.held) % SAMPLE.itemsize, self.most)
        samples = np.frombuffer(self.held[:size], SAMPLE) / np.float32(2**15)
        del self.held[:size]
        self.taken.set()
        return samples

    async def _read(self) -> None:
        while isinstance(message := await self.client.receive(), bytes):
            self.held += message
            self.arrived.set()
            while len(self.held) >= self.most:
                self.taken.clear()
                await self.taken.wait()
        if message != "end":
            raise UserError("Send samples as binary messages, and then the text `end`.")


def _from_another_site(headers: Headers) -> bool:
    """A browser lets any site open a WebSocket to any host, and says in Origin which one did."""
    if (origin := headers.get("origin")) is None:
        return False
    return origin.partition("://")[2].lower() != headers.get("host", "?").lower()


def _refusal(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, TimeoutError):
        return (
            408,
            "The stream stalled. Keep sending samples, in silence too, and read the answers.",
        )
    return 413 if isinstance(error, TooLong) else 422, str(error)
