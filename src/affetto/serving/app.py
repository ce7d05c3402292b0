"""The HTTP interface."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from affetto.audio import BadSound, TooLong
from affetto.distribution import VERSION
from affetto.errors import UserError
from affetto.inference.drift import Drift
from affetto.inference.prediction import colours
from affetto.parallel import cores
from affetto.serving.current import Current
from affetto.serving.guard import Guard, Limits, refusal
from affetto.serving.metrics import Metrics
from affetto.serving.schema import Channels, Failure, Health, Prediction, RatedPrediction, Uploads
from affetto.serving.stream import Streams

PAGE = Path(__file__).with_name("page")
PAGE_POLICY = "default-src 'self'; media-src blob:; frame-ancestors 'none'; base-uri 'none'"
WAVEFORM_POINTS = 1000
FLAG = TypeAdapter(bool)
REFUSALS = {
    401: "The token is missing or wrong",
    408: "The upload stalled, or was too slow",
    413: "Past the limit of size or of duration",
    422: "It cannot be read as audio, or a setting is wrong",
    429: "Too many requests in flight",
}


def create_app(
    model: str | None, token: str | None, limits: Limits, reference: Path | None = None
) -> FastAPI:
    metrics = Metrics()
    current = Current(model, metrics, reference)
    # More threads than cores, so that a short clip need not wait behind long recordings.
    workers = ThreadPoolExecutor(2 * cores())
    streams = Streams(current, token, limits, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with workers, streams.workers, current.following():
            yield

    app = FastAPIOffline(
        title="affetto",
        summary="The emotion in a recording of speech. No audio is kept.",
        description="Live audio goes to the WebSocket `/stream`, which OpenAPI cannot describe.",
        version=VERSION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        exception_handlers={HTTPException: _refused, RequestValidationError: _malformed},
    )
    app.add_middleware(Guard, token=token, limits=limits, metrics=metrics)
    app.mount("/page", StaticFiles(directory=PAGE))
    app.router.add_websocket_route("/stream", streams.serve)
    # The guard checks the token; this tells the OpenAPI page to ask for it.
    secured = [Depends(HTTPBearer(auto_error=False))] if token else []

    @app.post(
        "/predict",
        response_model=Prediction | RatedPrediction,
        responses={code: {"model": Failure, "description": why} for code, why in REFUSALS.items()},
        dependencies=secured,
    )
    async def predict(
        request: Request,
        file: Annotated[UploadFile, File(description="The recording, in any common format.")],
        neutral: Annotated[
            Uploads, File(default_factory=list, description="Clips of their everyday voice.")
        ],
        adapt: Annotated[
            Uploads, File(default_factory=list, description="Unlabelled clips of the speaker.")
        ],
        turns: Annotated[
            UploadFile | None, File(description="RTTM, SRT, WebVTT or Whisper's JSON.")
        ] = None,
        channels: Annotated[
            Channels, Query(description="`auto` hears channels apart if their voices differ.")
        ] = "auto",
        emotions: Annotated[
            str | None, Query(description="Answer only with these, as in `anger,neutral`.")
        ] = None,
        baseline: Annotated[
            bool, Query(description="Adapt to each speaker from their speech in this recording.")
        ] = False,
        timeline: Annotated[bool, Query(description="Add each stretch of speech.")] = False,
        waveform: Annotated[bool, Query(description="Add the outline, for drawing.")] = False,
    ) -> Response:
        """Tell the emotion in a recording. The header `Model-Version` says which model did."""
        served, form = current.served, await request.form()

        def hear() -> dict[str, Any]:
            outlined = waveform or _flag(form, "waveform")
            recognizer = served.tailored(
                emotions or _text(form, "emotions"), _read(neutral), _read(adapt), limits.seconds
            )
            heard = recognizer.predict(
                file.file.read(),
                timeline=timeline or _flag(form, "timeline"),
                longest=limits.seconds,
                turns=turns.file.read() if turns else None,
                channels=_text(form, "channels") or channels,
                baseline=baseline or _flag(form, "baseline"),
            )
            metrics.answered(heard)
            served.monitor.add(recognizer.profile)
            metrics.audio.inc(heard.seconds)
            if not outlined:
                return heard.to_dict()
            outline = heard.waveform(WAVEFORM_POINTS).astype(float).round(3).tolist()
            return heard.to_dict() | {"seconds": heard.seconds, "waveform": outline}

        try:
            answer, status = await asyncio.wrap_future(workers.submit(hear)), 200
        except UserError as error:
            answer = {"error": error.cause if isinstance(error, BadSound) else str(error)}
            status = 413 if isinstance(error, TooLong) else 422
        headers = {"Model-Version": served.version, "Cache-Control": "no-store"}
        return JSONResponse({"file": file.filename} | answer, status, headers)

    @app.get("/health")
    async def health() -> Health:
        """The model in service, and the server's limits."""
        served = current.served
        bundle = served.recognizer.bundle
        return Health(
            status="ok",
            model=bundle.name,
            version=served.version,
            caveats=bundle.caveats,
            emotions=bundle.classes,
            colours=colours(bundle.classes),
            target=bundle.target or None,
            scale=bundle.scale,
            needs_token=token is not None,
            limits=limits,
        )

    @app.get("/drift", dependencies=secured)
    async def drift() -> Drift:
        """How far the recent recordings and streams lie from those of `--reference`."""
        return current.served.monitor.report()

    @app.get("/token", status_code=204, dependencies=secured)
    async def check_token() -> None:
        """Try a token: 204 if it is right or none is needed, and else 401."""

    @app.get("/metrics", response_class=Response, dependencies=secured)
    async def prometheus() -> Response:
        """Counts and timings, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    return app


def _read(uploads: list[UploadFile]) -> list[bytes]:
    return [upload.file.read() for upload in uploads]


def _text(form: FormData, name: str) -> str:
    """A setting that was sent beside the files, as `curl -F` invites, must not go unheard."""
    return ",".join(part for part in form.getlist(name) if isinstance(part, str))


def _flag(form: FormData, name: str) -> bool:
    try:
        return FLAG.validate_python(_text(form, name) or False)
    except ValidationError:
        raise UserError(f"`{name}` is true or false.") from None


async def _refused(_: Request, error: HTTPException) -> Response:
    return refusal(error)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    faults = "; ".join(f"{fault['loc'][1]}: {fault['msg']}" for fault in error.errors())
    way_out = "Send the recording as the multipart field `file`, as in `curl -F file=@speech.wav`."
    return refusal(HTTPException(422, f"{faults}. {way_out}"))
