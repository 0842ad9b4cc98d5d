"""The review page's server: Flask on Waitress, for this machine's browser alone."""

import os
import secrets
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heritage_core import Box, HeritageError, Region, SettingsError
from heritage_encoders import EncoderLoader
from heritage_survey.inventory.inventory import default_checker
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.report.options import render, words_in
from heritage_survey.report.report import write_report
from heritage_survey.review.admission import admitting
from heritage_survey.review.api import ReviewApi
from heritage_survey.review.learner import BackgroundLearner
from heritage_survey.review.slow_api import SlowApi
from heritage_survey.review.views import Clicked
from heritage_survey.store.pictures import read_crop, read_picture
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.teach import OFF_NOTE

if TYPE_CHECKING:
    from flask import Flask

HOST = "127.0.0.1"
MAX_REQUEST = 64 * 1024**2

# A browser asks for six pictures at once, and Waitress prints a warning whenever one must wait.
_THREADS = 12
_PAGE = Path(__file__).with_name("page")
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_INLINE = "; script-src 'self' 'unsafe-inline'; style-src 'unsafe-inline'"


@contextmanager
def review_survey(
    survey: str | os.PathLike[str],
    *,
    port: int = 0,
    language: str | None = None,
    checker: str | None = None,
    loader: EncoderLoader | None = None,
    open_browser: bool = False,
    learn: bool = True,
) -> Iterator[str]:
    """Serve the review page while the block runs, and yield its address.

    The address holds a secret, without which nothing is served. At the end, teaching that is under
    way is finished, and the report is written again.

    Args:
        survey: Its folder.
        port: 0 takes any free one.
        language: "en" or "zh". By default the report's.
        checker: The name that verdicts carry. The page can change it.
        loader: Opens the encoders for searches and for drawn boxes.
        open_browser: Open the page.
        learn: Teach in the background as verdicts arrive. The page can also switch that, and the
            survey remembers if it was switched off there.
    """
    from waitress import wasyncore
    from waitress.server import create_server

    if not 0 <= port < 2**16:
        raise SettingsError(f"a port is 0 to 65535, not {port}")
    loader = loader or EncoderLoader()
    with SurveyStore(survey) as store:
        store.make_writable()  # Once, for all the connections below.
        learn = learn and not store.note(OFF_NOTE)
    with (
        SurveyStore(survey) as store,
        SurveyStore(survey) as second,
        closing(BackgroundLearner(store.folder, loader, learn)) as learner,
    ):
        clicked: Clicked = {}
        api, slow = (
            ReviewApi(store, language, learner, clicked),
            SlowApi(second, language, loader, clicked),
        )
        app, words = (
            make_app(api, slow, checker or default_checker()),
            words_in(api.inventory.options.language),
        )
        secret, tickets = secrets.token_urlsafe(24), set[str]()
        sockets: dict[int, Any] = {}
        try:
            server: Any = create_server(
                admitting(app, secret, tickets, words["review"]["forbidden"]),
                sockets,
                host=HOST,
                port=port,
                threads=_THREADS,
                max_request_body_size=MAX_REQUEST,
            )
        except OSError as error:
            raise SettingsError(f"port {port}: {error.strerror}; choose another --port") from error
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            root = f"http://{HOST}:{server.effective_port}"
            if open_browser:
                # Other users can read a browser's command line, so it gets an address for one use.
                tickets.add(ticket := secrets.token_urlsafe(24))
                threading.Thread(
                    target=webbrowser.open, args=[f"{root}/{ticket}/"], daemon=True
                ).start()
            yield f"{root}/{secret}/"
        finally:
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
            thread.join()
            learner.close()
            write_report(store.folder)


def make_app(api: ReviewApi, slow: SlowApi, checker: str) -> "Flask":
    """The page, the pictures, the report and both halves of the API."""
    from flask import Flask, Response, abort, jsonify, request, send_file

    app = Flask(__name__, static_folder=_PAGE, static_url_path="/page")
    # Another name for this address is how a foreign page would get past the browser's own rules.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]

    @app.before_request
    def refuse_strangers() -> None:
        is_visit = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if request.origin not in (None, f"http://{request.host}") or (is_foreign and not is_visit):
            abort(403)

    @app.after_request
    def confine(response: Response) -> Response:
        # Flask would go by the system's table, and on Windows that can call a script plain text.
        if request.endpoint == "static" and response.status_code == 200:
            response.mimetype = _TYPES.get(Path(request.path).suffix, "text/plain")
        response.headers.update(
            {
                "Content-Security-Policy": _POLICY
                + (_INLINE if request.path == "/report.html" else ""),
                "Cross-Origin-Resource-Policy": "same-origin",
                "Referrer-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "private, max-age=3600"
                if response.mimetype == "image/jpeg"
                else "no-store",
            }
        )
        return response

    @app.errorhandler(HeritageError)
    def explain(error: HeritageError) -> tuple[Response, int]:
        refusal = error if isinstance(error, RefusalError) else RefusalError("other", error)
        return jsonify(error=refusal.text(api.inventory.options.language), key=refusal.args[0]), 400

    @app.errorhandler(403)
    def forbid(_: Exception) -> tuple[str, int]:
        return words_in(api.inventory.options.language)["review"]["forbidden"], 403

    @app.get("/")
    def page() -> str:
        options = api.inventory.options
        return "".join(
            render(
                "review.html", options=options, words=words_in(options.language), checker=checker
            )
        )

    @app.get("/report.html")
    def report() -> Response:
        return Response(
            write_report(api.store.folder, api.inventory.options.language).path.read_bytes()
        )

    @app.get("/dom.js")
    def dom() -> Response:
        return send_file(_PAGE.parents[1] / "report" / "page" / "dom.js", "text/javascript")

    @app.get("/pictures/<key>/<name>")
    def picture(key: str, name: str) -> Response:
        photo, folder = api.photo(key), api.inventory.folder
        if name == "full.jpg":
            with slow.lock:
                slow.refresh()
                return Response(slow.full_size(key), mimetype="image/jpeg")
        if name in ("photo.jpg", "small.jpg", "outlines.js"):
            kind = "text/javascript" if name.endswith(".js") else "image/jpeg"
            return Response(read_picture(folder, photo.digest, name), mimetype=kind)
        with _well_formed():
            box = Region(Box(*map(int, name.removesuffix(".jpg").split("_")))).box
        return Response(read_crop(folder, photo.digest, photo.frame, box), mimetype="image/jpeg")

    @app.post("/api/kept_outlines")
    def kept_outlines() -> Response:
        with _well_formed():
            return jsonify(result=slow.kept_outlines(**request.get_json()))

    @app.post("/api/<name>")
    def act(name: str) -> Response:
        """JSON, or a picture's bytes: a foreign form can send neither."""
        is_picture = name == "search" and request.mimetype == "application/octet-stream"
        arguments = (
            {"picture": request.get_data(), **request.args} if is_picture else request.get_json()
        )
        half = api if name in api.ACTIONS else slow if name in slow.ACTIONS else abort(404)
        with half.lock, _well_formed():
            half.refresh()
            return jsonify(result=getattr(half, name)(**arguments))

    return app


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except HeritageError:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise SettingsError(f"the request is malformed ({error})") from error
