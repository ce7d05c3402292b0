"""What the server counts, for Prometheus. No label holds anything that a caller chose."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    Summary,
)
from starlette.types import Message, Send

from affetto.inference.prediction import Answer

BUCKET_SECONDS = (0.01, 0.025, 0.05, 0.08, 0.125, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict = {"namespace": "affetto", "registry": self.registry}
        self.requests = Counter("requests", "Requests to /predict", ["status"], **own)
        self.in_flight = Gauge("requests_in_flight", "Requests to /predict under way", **own)
        self.latency = Histogram("request_seconds", "Time taken", buckets=BUCKET_SECONDS, **own)
        self.streams = Counter("streams", "Streams that have ended", ["status"], **own)
        self.streams_open = Gauge("streams_open", "Streams under way", **own)
        self.answers = Counter("answers", "Answers given", ["emotion"], **own)
        self.ratings = Summary("ratings", "A regressor's values", ["target"], **own)
        self.unfamiliar = Counter("unfamiliar", "Recordings unlike the training data", **own)
        self.audio = Counter("audio_seconds", "Audio heard", **own)
        self.loads = Counter("model_loads", "Models loaded, or not", ["outcome"], **own)
        self.model = Info("model", "The model in service", **own)

    @contextmanager
    def request(self, send: Send) -> Iterator[Send]:
        status = 500

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self.in_flight.track_inprogress(), self.latency.time():
                yield noted
        finally:
            self.requests.labels(status).inc()

    def answered(self, answer: Answer) -> None:
        """Every answer passes here: a whole recording's, or that of a stream's utterance."""
        if answer.value is None:
            self.answers.labels(answer.emotion or "no speech").inc()
        else:
            self.ratings.labels(answer.target).observe(answer.value)
        self.unfamiliar.inc(bool(answer.unfamiliar))
