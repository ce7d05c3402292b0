"""A page to hear the clips of a result and correct their labels, for this machine alone."""

import io
import os
import socket
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import soundfile
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.middleware.trustedhost import TrustedHostMiddleware

from affetto.data.dataset import Dataset, decode_clip
from affetto.errors import UserError
from affetto.evaluation.results import Result
from affetto.exploration.corrections import Corrections, doubtful
from affetto.exploration.pages import render
from affetto.files import StrPath, write_csv

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "media-src blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # another corpus may be at this address tomorrow
}


class Correction(BaseModel):
    clip: str
    emotion: str


@dataclass(frozen=True, repr=False)
class Listening:
    """A page that is being served. `stop` ends that, and so does the end of a `with` block."""

    url: str
    corrections: Corrections
    server: uvicorn.Server
    thread: threading.Thread

    def __repr__(self) -> str:
        return f"Listen at {self.url}. Corrections are kept in {self.corrections.path}."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.server.should_exit = True
        self.thread.join()


def listen(
    result: Result, data: Dataset, corrections: StrPath = "corrections.json", *, port: int = 0
) -> Listening:
    """Serve a page on which to hear a result's errors and doubtful labels, and correct them.

    It is served on the loopback address, in the background, so a notebook stays usable.

    Args:
        result: From `cross_validate` or `evaluate`.
        data: The dataset that it was tested on.
        corrections: The file that keeps the corrections, from one visit to the next.
        port: By default, any free one.

    Returns:
        The page, with its `url` and `stop`. `corrections.table()` gives the corrected corpus as a
        DataFrame, which `Dataset.read` takes.

    >>> data = Dataset.read("labels.csv")
    >>> with listen(cross_validate(data, "compare-svm", split={"folds": 2}), data) as page:
    ...     len(page.corrections.table())
    32
    """
    if not isinstance(data, Dataset):
        raise UserError("Give the result first, and then the Dataset that it was tested on.")
    kept = Corrections(data, Path(corrections).expanduser().absolute())
    kept.read()
    server = uvicorn.Server(uvicorn.Config(_app(result, kept), log_level="warning", ws="none"))
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UserError(f"Port {port}: {os.strerror(error.errno or 0)}. Choose another.") from None
    url = f"http://{HOST}:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    return Listening(url, kept, server, thread)


def _rows(result: Result, corrections: Corrections) -> list[dict[str, Any]]:
    """The most doubtful first. `emotion` is the corpus's label, which a split may have merged."""
    rows = doubtful(result).drop_duplicates("clip")
    rows = rows.assign(confidence=rows.filter(regex="^p_").max(axis=1))
    own = ["clip", "audio", "speaker", "label", "predicted", "confidence", "self_confidence"]
    clips = corrections.clips[["clip", "audio", "emotion", "sentence", "seconds"]]
    rows = rows[own].merge(clips.reset_index(drop=True), on=["clip", "audio"])
    if rows.empty:
        raise UserError(
            f"{result.name} was tested on none of the clips of {corrections.data.name}. "
            "Give its own dataset or, in a workspace, bring it up to date with `affetto run`."
        )
    return rows.drop(columns="audio").round(4).to_dict("records")


def _app(result: Result, corrections: Corrections) -> FastAPI:
    app, rows, clips = FastAPI(openapi_url=None), _rows(result, corrections), corrections.clips
    page = render("listening.html", result=result, corrections=corrections, clips=len(rows))
    # Else a web page could reach the audio through a name of its own for this address.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"], www_redirect=False)

    @app.middleware("http")
    async def add_headers(request: Request, answer: Callable[..., Awaitable[Response]]) -> Response:
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(UserError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.get("/")
    def index() -> Response:
        return HTMLResponse(page)

    @app.get("/listening.js")
    def script() -> Response:
        return Response(render("listening.js"), media_type="text/javascript")

    @app.get("/clips")
    def listing() -> Response:
        names = {"classes": result.provenance.classes, "emotions": corrections.emotions}
        return JSONResponse({**names, "clips": rows, "corrected": [*corrections.read().items()]})

    @app.get("/audio")
    def audio(clip: str) -> Response:
        if clip not in clips.index:
            raise HTTPException(404, "There is no such clip.")
        sound = decode_clip(next(corrections.data.pending_clips(clips.loc[[clip]])))
        soundfile.write(file := io.BytesIO(), sound.samples.clip(-1, 1), sound.rate, format="WAV")
        return Response(file.getvalue(), media_type="audio/wav")

    # PUT, which a browser sends for no other site without asking first.
    @app.put("/corrections", status_code=204)
    def correct(correction: Correction) -> None:
        corrections.set(correction.clip, correction.emotion)

    @app.get("/table.csv")
    def table() -> Response:
        with TemporaryDirectory() as folder:
            write_csv(path := Path(folder, "table.csv"), corrections.table())
            return Response(path.read_bytes(), media_type="text/csv")

    return app
