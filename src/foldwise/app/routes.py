"""What the page may ask for."""

import json
import logging
import mimetypes
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, get_args

from flask import Blueprint, Flask, Response, abort, g, request
from werkzeug.exceptions import HTTPException

from foldwise.app.exploring import Explorer
from foldwise.app.guards import MOST_UPLOAD_BYTES, MOST_UPLOAD_FILES, REPORT_POLICY, guard
from foldwise.app.once import once
from foldwise.app.opened_run import OpenedRun
from foldwise.app.rerun import Rerun
from foldwise.app.review_state import ReviewState
from foldwise.app.uploads import Scratch
from foldwise.app.viewing import Thumbnails, Viewer
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.words import Language, language, later, speaking, tr, translated

if TYPE_CHECKING:
    from foldwise.app.prediction import DroppedFiles

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and a module then does not load


def build_app(run: OpenedRun, explorer: Explorer, rerun: Rerun, scratch: Scratch, token: str) -> Flask:
    app, api = Flask(__name__, static_url_path=f"/{token}/static"), Blueprint("api", __name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    _speak_as_asked(app)
    guard(app, token)
    _reviewing(api, run, ReviewState(run), rerun)
    _viewing(api, Viewer(run), Thumbnails(run))
    _exploring(api, explorer)
    _predicting(api, run, explorer, scratch)
    app.register_blueprint(api, url_prefix=f"/{token}/api")
    app.add_url_rule(f"/{token}/", "page", lambda: app.send_static_file("index.html"))
    _explain_errors(app)
    return app


def _speak_as_asked(app: Flask) -> None:
    @app.before_request
    def begin() -> None:
        asked = request.accept_languages.best_match(get_args(Language), "en")
        g.speech = speaking(asked)  # type: ignore[arg-type]
        g.speech.__enter__()

    @app.teardown_request
    def end(_: BaseException | None) -> None:
        if speech := g.pop("speech", None):
            speech.__exit__(None, None, None)


def _reviewing(api: Blueprint, run: OpenedRun, review: ReviewState, rerun: Rerun) -> None:
    @api.get("/run")
    def about_run() -> dict[str, Any]:
        return {
            "name": run.result.folder.name,
            "samples": len(run.ids),
            "ordered": run.target.is_ordered,
            "entry": run.form.entry,
            "names": run.target.names,
            "unit": run.unit,
            "queues": review.queues(),
            "reviewers": list(dict.fromkeys(it.reviewer for it in review.journal.decisions() if it.reviewer)),
            "has_model": run.has_model,
            "language": run.origin.settings.get("language"),
        }

    @api.get("/changes")
    def changes() -> dict[str, Any]:
        originals = run.originals
        return {"samples": len(originals.changed), "table": run.origin.table_changed, "swept": originals.swept}

    @api.get("/work")
    def work() -> dict[str, Any]:
        return review.work_of(request.args.get("reviewer", ""))

    @api.post("/decide")
    def decide() -> dict[str, Any]:
        said = request.get_json()
        rows = said.pop("rows", []) if isinstance(said, dict) else None
        if not isinstance(rows, list) or not all(type(it) is int and it >= 0 for it in rows):
            abort(400, "A decision names its samples by their rows.")
        if not all(isinstance(it, str) for it in said.values()):
            abort(400, "A decision's other fields are text.")
        reviewer = said.get("reviewer", "")
        review.record(reviewer, rows, said.get("action", ""), said)
        return review.work_of(reviewer)

    api.add_url_rule("/progress", "progress", review.progress)

    @api.route("/rerun", methods=["GET", "POST", "DELETE"])
    def run_again() -> dict[str, Any]:
        if request.method == "POST":
            with review.journal.held():
                review.journal.add()  # in UTF-8, since the run's --encoding is that of its table
            rerun.start()
        elif request.method == "DELETE":
            rerun.stop()
        return rerun.state(review.journal.decisions())

    @api.get("/rerun/report")
    def report() -> Response:
        if (result := rerun.finished()) is None or not (path := result.report).is_file():
            abort(404)
        return Response(path.read_bytes(), mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY})


def _viewing(api: Blueprint, viewer: Viewer, thumbnails: Thumbnails) -> None:
    api.add_url_rule("/look/<int:row>/<int:page>", "look", viewer.look)

    @api.get("/plane/<int:row>/<int:member>/<int:layer>/<int(max=2):axis>/<int:at>")
    def plane(**where: int) -> Response:
        return Response(viewer.plane(**where), mimetype="application/octet-stream")

    @api.get("/thumbnail/<int:row>")
    def thumbnail(row: int) -> Response:
        return Response(thumbnails.of_row(row), mimetype="image/jpeg")


def _exploring(api: Blueprint, explorer: Explorer) -> None:
    api.add_url_rule("/samples", "samples", explorer.table)
    api.add_url_rule("/places", "places", explorer.places)
    api.add_url_rule("/question/<int:number>", "question", explorer.question)
    api.add_url_rule("/about/<int:row>", "about", explorer.about)
    api.add_url_rule("/near/<int:row>", "near", explorer.neighbours)
    api.add_url_rule("/columns", "columns", explorer.columns)


def _predicting(api: Blueprint, run: OpenedRun, explorer: Explorer, scratch: Scratch) -> None:
    @once
    def dropped() -> "DroppedFiles":
        from foldwise.app.prediction import DroppedFiles  # a model's libraries take a second to load

        return DroppedFiles(run, explorer, scratch)

    @api.get("/model")
    def model() -> dict[str, Any]:
        return dropped().prepare() | {"most_bytes": MOST_UPLOAD_BYTES, "most_files": MOST_UPLOAD_FILES}

    @api.post("/try")
    def try_model() -> Response:
        request.max_content_length = MOST_UPLOAD_BYTES
        parts, spoken = dropped().answer(request.stream, request.mimetype_params.get("boundary", "")), language()

        def lines(part: dict[str, Any] | None) -> Iterator[str]:
            while part:
                yield json.dumps(part, allow_nan=False) + "\n"
                try:
                    with speaking(spoken):  # the request has ended by now
                        part = next(parts, None)
                except Exception:  # were the connection broken, a browser might discard the answer before it
                    logging.getLogger(__name__).exception("A heat map could not be drawn.")
                    part = {"failed": True}

        response = Response(lines(next(parts)), mimetype="application/x-ndjson")
        response.call_on_close(parts.close)  # which deletes the files, even if the page has gone
        return response


def _explain_errors(app: Flask) -> None:
    def answer(kind: type[Exception], status: int, message: Any) -> None:
        app.register_error_handler(kind, lambda error: ({"error": message(error)}, getattr(error, "code", status)))

    answer(HTTPException, 500, lambda error: error.description)
    answer(FoldwiseError, 400, lambda error: translated(error.args[0]))
    answer(UnreadableSample, 400, lambda error: tr("This sample cannot be shown: {cause}.", cause=error))
    answer(IndexError, 404, lambda _: tr("There is no such sample."))
    unsaved = later("Nothing was saved: {cause}. If another program has the file open, close it.")
    answer(OSError, 500, lambda error: tr(unsaved, cause=error.strerror))
