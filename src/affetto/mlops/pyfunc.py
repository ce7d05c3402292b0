"""The code of a logged model. MLflow copies this file, and runs it to load the model."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

import affetto
from affetto.errors import UserError


class Emotions(PythonModel):
    """A row of `emotion`, `p_<class>` and `error` for each audio file's bytes in `audio`.

    A regressor's row has `value`, the `low` and `high` ends of its 90% interval, and `error`.
    """

    def load_context(self, context: PythonModelContext) -> None:
        self.recognizer = affetto.load(context.artifacts["bundle"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        rows = pd.DataFrame(map(self.answer, model_input["audio"]), index=model_input.index)
        # JSON has null, and no NaN.
        return rows.astype(object).where(rows.notna(), None)

    def answer(self, audio: bytes) -> dict[str, Any]:
        try:
            found = self.recognizer.predict(bytes(audio))
        except UserError as error:
            return {
                "value" if self.recognizer.bundle.target else "emotion": None,
                "error": str(error),
            }
        if found.target:
            low, high = found.interval or (None, None)
            return {"value": found.value, "low": low, "high": high, "error": None}
        probabilities = {f"p_{label}": p for label, p in found.probabilities.items()}
        return {"emotion": found.emotion, **probabilities, "error": None}


set_model(Emotions())
