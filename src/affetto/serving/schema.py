"""What the server takes and gives, as OpenAPI describes it."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from affetto.serving.guard import Limits

Channels = Literal["auto", "mix", "split"]


def _without_blanks(parts: list[Any]) -> list[Any]:
    """The form at /docs sends empty text for a list of files that was left alone."""
    return [part for part in parts if part != ""]


# With no default, the form at /docs makes up an example, and sends the word "string".
Uploads = Annotated[
    list[UploadFile],
    BeforeValidator(_without_blanks),
    WithJsonSchema(
        {"type": "array", "items": {"type": "string", "format": "binary"}, "default": []}
    ),
]


class Answer(BaseModel):
    emotion: str | None = Field(description="Null where there is no speech.")
    probabilities: dict[str, float]
    likely: list[str] = Field(description="Holds the true emotion 90% of the time.")
    unfamiliar: bool | None = Field(
        description="Whether it is unlike the training data. Null where the model cannot tell."
    )


class Segment(Answer):
    start: float = Field(description="In seconds.")
    end: float
    speaker: str | None = Field(None, description="In a conversation.")


class Change(BaseModel):
    start: str = Field(description="The emotion of the first third of the speech.")
    end: str = Field(description="That of the last third.")
    probabilities: dict[str, float] = Field(description="The last third's less the first's.")


class Summary(BaseModel):
    speaking_seconds: float
    shares: dict[str, float] = Field(description="Of the speaking time, by emotion.")
    strongest: list[Segment] = Field(description="The surest that are not neutral or calm.")
    change: Change | None


class Speaker(Answer):
    speaker: str
    summary: Summary


class Prediction(Answer):
    file: str
    speakers: list[Speaker] | None = Field(None, description="Where channels or turns part them.")
    summary: Summary | None = Field(None, description="With `timeline`, or with `speakers`.")
    segments: list[Segment] | None = Field(None, description="With `timeline`.")
    seconds: float | None = Field(None, description="With `waveform`: the recording's length.")
    waveform: list[float] | None = Field(None, description="With `waveform`: peaks, from 0 to 1.")


class Rating(BaseModel):
    target: str = Field(description="What a regressor rates, such as arousal.")
    value: float | None = Field(description="Null where there is no speech.")
    interval: tuple[float, float] | None = Field(description="Holds the rating 90% of the time.")
    unfamiliar: bool | None


class RatedSegment(Rating):
    start: float = Field(description="In seconds.")
    end: float
    speaker: str | None = Field(None, description="In a conversation.")


class RatedChange(BaseModel):
    start: float = Field(description="The mean value of the first third of the speech.")
    end: float = Field(description="That of the last third.")


class RatedSummary(BaseModel):
    speaking_seconds: float
    lowest: RatedSegment | None
    highest: RatedSegment | None
    change: RatedChange | None


class RatedSpeaker(Rating):
    speaker: str
    summary: RatedSummary


class RatedPrediction(Rating):
    """A regressor's answer. Its optional parts come when a classifier's do."""

    file: str
    speakers: list[RatedSpeaker] | None = None
    summary: RatedSummary | None = None
    segments: list[RatedSegment] | None = None
    seconds: float | None = None
    waveform: list[float] | None = None


class Failure(BaseModel):
    file: str | None = None
    error: str


class Health(BaseModel):
    status: str
    model: str
    version: str = Field(description="Differs for every different model.")
    caveats: list[str]
    emotions: list[str]
    colours: dict[str, str]
    target: str | None = Field(description="What a regressor rates. It has no emotions.")
    scale: tuple[float, float] | None = Field(description="A regressor's lowest and highest value.")
    needs_token: bool
    limits: Limits


class Opening(BaseModel):
    """The first message of a stream."""

    model_config = ConfigDict(extra="forbid")

    sample_rate: int
    token: str | None = None
    emotions: str | list[str] | None = None
    neutral: int = Field(0, ge=0, le=100)  # files that come before the samples, one to a message
