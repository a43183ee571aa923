"""A trained model, and the JSON document in which it is saved. docs/models.md lists the keys."""

import json
from codecs import BOM_UTF8
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from dormant.common.csv_files import MAX_TEXT_BYTES
from dormant.common.errors import DormantError
from dormant.common.files import StrPath, write_text
from dormant.common.text import truncate_text
from dormant.models.file_model import FileModel
from dormant.models.fitting import FittedModel
from dormant.models.generic_model import GenericModel

FORMAT_NAME = "dormant-model"
FORMAT_VERSION = 2  # Version 2 added the key "risk". The other keys are as in version 1.
_MAX_ERROR_DETAIL_LENGTH = 200  # characters


@dataclass(frozen=True)
class Model:
    """A trained model, as returned by `train` and `load_model`."""

    recipe: dict[str, Any]  # The learner's name and the training options.
    origin: dict[str, Any]  # A description of the training data.
    fitted: FittedModel = field(repr=False)  # The object that makes the predictions.

    @property
    def columns(self) -> list[str]:
        """Return the names of the metrics that the model needs."""
        return self.fitted.columns

    def save(self, path: StrPath) -> None:
        """Write the model to `path` as JSON, with one line for each top-level key."""
        model_key, parameters = _encode_fitted_model(self.fitted)
        document = {
            "format": FORMAT_NAME,
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe,
            "origin": self.origin,
            "columns": self.columns,
            model_key: parameters,
        }
        lines = (
            f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}"
            for key, value in document.items()
        )
        text = "{\n" + ",\n".join(lines) + "\n}\n"
        if len(text) > MAX_TEXT_BYTES:
            raise DormantError(
                "The model file would be over 2 GB, which is too large to load. Train a smaller"
                " model.",
                code="too-large",
            )
        write_text(path, text)


class _StoredPipeline(msgspec.Struct):
    """The serialised fields of a `Pipeline`. Declaring them here avoids importing scikit-learn."""

    medians: list[float] = msgspec.field(name="fill")
    offsets: list[float] = msgspec.field(name="offset")
    scales: list[float] = msgspec.field(name="spread")
    estimator: str  # The result of `encode_estimator`.
    tuned_configuration: dict[str, Any] = msgspec.field(name="chosen", default_factory=dict)


class _ModelDocument(msgspec.Struct):
    """The schema of a model file of any format version. One of the last three fields is set."""

    recipe: dict[str, Any]
    origin: dict[str, Any]
    columns: list[str]
    file_model: FileModel | None = msgspec.field(name="risk", default=None)
    generic_model: GenericModel | None = msgspec.field(name="default", default=None)
    pipeline: _StoredPipeline | None = None


def load_model(path: StrPath, *, trusted: Collection[str] = ()) -> Model:
    """Return the model that is saved at `path`, without running any code from the file.

    `trusted` lists the types of your own estimators, such as "my_package.MyClassifier".
    """
    raw_document = _read_json_object(path)
    _validate_format(raw_document, path)
    try:
        document = msgspec.convert(raw_document, _ModelDocument)
        fitted_model = _decode_fitted_model(document, path, trusted)
        _validate_prediction(fitted_model)
    except DormantError:
        raise
    except Exception as error:  # A damaged estimator can raise any exception of any library.
        detail = str(error) if isinstance(error, ValueError) else repr(error)
        raise DormantError(
            f"{path} is damaged ({truncate_text(detail, _MAX_ERROR_DETAIL_LENGTH)}). Train the"
            " model again.",
            code="bad-file",
            about=path,
        ) from error
    return Model(document.recipe, document.origin, fitted_model)


def _encode_fitted_model(model: FittedModel) -> tuple[str, dict[str, Any]]:
    """Return the top-level key for the kind of `model`, and the JSON object to store under it."""
    if isinstance(model, FileModel):
        return "risk", msgspec.to_builtins(model)
    if isinstance(model, GenericModel):
        parameters = msgspec.to_builtins(model)
        del parameters["columns"]
        return "default", parameters
    from dormant.models.estimator_files import encode_estimator

    # Tuning may select an infinite C, which JSON can represent only as a string.
    tuned_configuration = json.loads(json.dumps(model.tuned_configuration), parse_constant=str)
    stored_pipeline = _StoredPipeline(
        model.medians,
        model.offsets,
        model.scales,
        encode_estimator(model.estimator),
        tuned_configuration,
    )
    return "pipeline", msgspec.to_builtins(stored_pipeline)


def _decode_fitted_model(
    document: _ModelDocument, path: StrPath, trusted_types: Collection[str]
) -> FittedModel:
    """Return the model in `document`. Only a pipeline causes scikit-learn to be imported."""
    if document.file_model is not None:
        return document.file_model
    if document.generic_model is not None:
        return msgspec.structs.replace(document.generic_model, columns=document.columns)
    if (stored_pipeline := document.pipeline) is None:
        raise ValueError("It has none of the keys `risk`, `default` and `pipeline`")
    from dormant.models.estimator_files import decode_estimator
    from dormant.models.pipelines import Pipeline

    return Pipeline(
        document.columns,
        stored_pipeline.medians,
        stored_pipeline.offsets,
        stored_pipeline.scales,
        decode_estimator(stored_pipeline.estimator, str(path), trusted_types),
        stored_pipeline.tuned_configuration,
    )


def _read_json_object(path: StrPath) -> dict[str, Any]:
    """Return the JSON object in the file, or an empty one if the file starts like anything else.

    The standard parser is used because msgspec rejects a byte order mark, and also the unpaired
    surrogates with which Python represents a file name that is not valid UTF-8.
    """
    try:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise DormantError(
                f"{path} is over 2 GB, which is too large for a model file. Pass a file that"
                " `dormant train` wrote.",
                code="too-large",
                about=path,
            )
        with Path(path).open("rb") as file:
            first_byte = file.peek().removeprefix(BOM_UTF8).lstrip()[:1]
            # An empty file is parsed too, so that it is reported as truncated.
            return json.load(file) if first_byte in (b"{", b"") else {}
    except OSError as error:
        raise DormantError(
            f"Cannot read {path}: {error.strerror}. Check the path.", code="disk", about=path
        ) from error
    except (ValueError, RecursionError) as error:
        raise DormantError(
            f"{path} is truncated or damaged: it is not valid JSON. Train the model again.",
            code="bad-file",
            about=path,
        ) from error


def _validate_format(raw_document: dict[str, Any], path: StrPath) -> None:
    """Raise an error unless the document is a model of a version that `_ModelDocument` covers."""
    if raw_document.get("format") != FORMAT_NAME:
        raise DormantError(
            f"{path} is not a Dormant model. Create one with `dormant train`.",
            code="bad-file",
            about=path,
        )
    format_version = raw_document.get("format_version")
    if format_version not in range(1, FORMAT_VERSION + 1):
        raise DormantError(
            f"{path} has format version {format_version}, but this version of Dormant reads only"
            f" versions up to {FORMAT_VERSION}. Upgrade Dormant.",
            code="newer-format",
            about=path,
        )


def _validate_prediction(model: FittedModel) -> None:
    """Predict one dummy row, to detect parameters that have valid types but are inconsistent."""
    identity_values = dict.fromkeys(("release", "path", "file_id", "function_id"), "")
    row = identity_values | dict.fromkeys(model.columns, 1.0)
    if not np.isfinite(model.predict(pl.DataFrame([row])).risk).all():
        raise ValueError("It predicts a risk that is not a finite number")
