"""The server's answers, as its OpenAPI page shows them."""

from pydantic import BaseModel, Field

from affetto.serving.guard import Limits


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


class Prediction(Answer):
    file: str
    segments: list[Segment] | None = Field(None, description="With `timeline`.")
    seconds: float | None = Field(None, description="With `waveform`: the recording's length.")
    waveform: list[float] | None = Field(None, description="With `waveform`: peaks, from 0 to 1.")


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
    needs_token: bool
    limits: Limits
