"""The web application, for any `MotifRecognizer`."""

from typing import Any

from flask import Flask, request
from werkzeug.exceptions import BadRequest, HTTPException

import heritage_motif
from heritage_core import PhotoError, SettingsError, load_photo
from heritage_motif import MotifRecognizer

MAX_UPLOAD_BYTES = 30_000_000


def create_app(model: MotifRecognizer) -> Flask:
    """Make an application that serves `model`. Its threads share the model, and store nothing."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES

    @app.get("/model")
    def describe_model() -> dict[str, Any]:
        """Say which model is served, and which labels it can give."""
        return {
            "toolkit": heritage_motif.__version__,
            "fingerprint": model.fingerprint,
            "labels": [label.id for label in model.labels if not label.background],
        }

    @app.post("/findings")
    def find() -> dict[str, Any]:
        """Find things in the form's `photo`. Boxes are in the pixels of the upright photo."""
        if (upload := request.files.get("photo")) is None:
            raise BadRequest("send the photo as the form field 'photo'")
        try:
            min_score = float(request.args["min_score"]) if "min_score" in request.args else None
        except ValueError:
            raise BadRequest("min_score is a number between 0 and 1") from None
        try:
            photo = load_photo(upload.read(), name=upload.filename)
            findings = model.find(photo, min_score)
        except (PhotoError, SettingsError) as error:  # Each is one line that names the cause.
            raise BadRequest(str(error)) from error
        return {"width": photo.width, "height": photo.height, "findings": findings.to_rows()}

    @app.errorhandler(HTTPException)
    def report_error(error: HTTPException) -> tuple[dict[str, Any], int]:
        """Answer with JSON when a request fails, too."""
        return {"error": error.description}, error.code or 500

    return app
