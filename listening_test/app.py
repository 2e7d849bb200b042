"""The web application behind the player. A listener's browser learns slider numbers, never conditions."""

import io
import logging
from pathlib import Path
from typing import Annotated, Any

from flask import (
    Blueprint,
    Flask,
    Response,
    abort,
    jsonify,
    redirect,
    request,
    send_file,
    send_from_directory,
)
from pydantic import Field, ValidationError
from werkzeug.exceptions import HTTPException

from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from listening_test import speakers, webmushra
from listening_test.plan import CONFIGS, Frozen, Plan, first_problem, read_plan
from listening_test.ratings import MAX_SCORE, Ratings, Trial
from listening_test.schedule import Page, pages
from listening_test.store import ConflictError, Progress, Store, StoreError

MAX_REQUEST_BYTES = 256 * 1024
_LOG = logging.getLogger(__name__)
#: Browsers refuse a script of the wrong type, and some systems' tables call ``.js`` plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
_PLAYER_POLICY = "default-src 'self'; frame-ancestors 'none'"
_LISTENER = "/api/listeners/<string(length=32):token>"


class _Joining(Frozen):
    test: str
    listener: str = Field(max_length=100)


class _Answers(Frozen):
    comment: str | None = Field(None, max_length=5_000)
    volume_db: int | None = Field(None, ge=-100, le=0)
    device_rate: int | None = Field(None, ge=0, le=1_000_000)
    routing: str | None = Field(None, max_length=500)


class _Scores(Frozen):
    scores: list[Annotated[int, Field(ge=0, le=MAX_SCORE, strict=True)]]
    time_ms: int = Field(ge=0, lt=10**12)


def _session(token: str) -> str:
    """Return a session's name in the store. Its token, which lets a browser save, is not stored."""
    return digest(token)[:16]


def _audio(path: Path) -> Response:
    """Send a stimulus with no name, date or tag, any of which would single out the reference."""
    return send_file(path.open("rb"), mimetype="audio/wav")


def _program_file(folder: Path | str, name: str) -> Response:
    return send_from_directory(folder, name, mimetype=_TYPES.get(Path(name).suffix))


def _player(folder: Path, plan: Plan, store: Store) -> Blueprint:
    player, design, static = Blueprint("player", __name__), plan.design, Path(__file__).with_name("static")

    def progress_of(token: str) -> Progress:
        return store.progress(_session(token)) or abort(404, "This listener has not joined the test.")

    def page_of(progress: Progress, number: int, ahead: int = 0) -> Page:
        if progress.seat is None or number > min(progress.pages_done + ahead, plan.trials_per_listener):
            abort(404, "This listener has not reached that page.")
        return pages(plan, progress.seat)[number]

    @player.get("/")
    def index() -> Response:
        page = _program_file(static, "index.html")
        page.headers["Content-Security-Policy"] = _PLAYER_POLICY
        return page

    @player.get("/static/<name>")
    def program(name: str) -> Response:
        return _program_file(static, name)

    @player.get("/api/test")
    def describe() -> dict[str, object]:
        return design.model_dump(include={"title", "consent", "preference"}) | {
            "id": plan.id,
            "question": design.asked,
            "trials": plan.trials_per_listener,
            "sliders": len(plan.keys),
            "speakers": speakers.described(plan.channels) if design.playback == "speakers" else None,
        }

    @player.get("/api/speakers/<int:channel>")
    def speaker_check(channel: int) -> Response:
        if channel >= len(plan.channels):
            abort(404)
        return send_file(io.BytesIO(speakers.check_wav(plan.channels, channel)), mimetype="audio/wav")

    @player.get(_LISTENER)
    def state(token: str) -> dict[str, object]:
        progress = progress_of(token)
        return {
            "id": progress.listener,
            "listener": progress.code,
            "returning": progress.listener != _session(token),
            "page": progress.pages_done,
            "finished": "comment" in progress.answers,
        }

    @player.put(_LISTENER)
    def join(token: str) -> dict[str, object]:
        joining = _Joining.model_validate_json(request.get_data())
        if joining.test != plan.id:
            raise InputError("Another test is running here now. Reload the page.")
        store.join(_session(token), joining.listener)
        progress = progress_of(token)
        if progress.listener == _session(token):
            _LOG.info("%s arrived.", progress.code)
        else:
            _LOG.info(
                "%s is back, with %d of %d trials.", progress.code, progress.trials, plan.trials_per_listener
            )
        return state(token)

    @player.put(f"{_LISTENER}/answers")
    def answer(token: str) -> dict[str, object]:
        progress = progress_of(token)
        answers = _Answers.model_validate_json(request.get_data()).model_dump(exclude_none=True)
        if answers.get("comment") == "" and "comment" in progress.answers:
            del answers["comment"]  # a tab that was left open must not wipe what another has sent
        store.answer(progress.listener, {name: str(value) for name, value in answers.items()})
        return state(token)

    @player.get(f"{_LISTENER}/pages/<int:number>/audio/<int:slider>")
    def audio(token: str, number: int, slider: int) -> Response:
        page = page_of(progress_of(token), number, ahead=1)
        conditions = (design.comparison, *page.conditions)
        if slider >= len(conditions):
            abort(404)
        return _audio(folder / CONFIGS / plan.audio(page.item, conditions[slider]))

    @player.put(f"{_LISTENER}/pages/<int:number>")
    def save(token: str, number: int) -> dict[str, object]:
        progress = progress_of(token)
        page, rated = page_of(progress, number), _Scores.model_validate_json(request.get_data())
        if len(rated.scores) != len(page.conditions):
            raise InputError(f"Expected {len(page.conditions)} scores, not {len(rated.scores)}.")
        if number == 0:
            store.finish_training(progress.listener)
        else:
            scores = dict(zip(page.conditions, rated.scores, strict=True))
            store.add(
                Ratings(plan.id, (Trial(progress.listener, page.item.song, scores, str(rated.time_ms)),))
            )
        if number == progress.pages_done == plan.trials_per_listener:
            _LOG.info("%s finished.", progress.code)
        return state(token)

    return player


def _hosted_webmushra(folder: Path, plan: Plan, store: Store, checkout: Path) -> Blueprint:
    """Serve the parts of a checkout that a browser needs, but not its results, its configs or its PHP."""
    if not plan.design.suits_webmushra:
        raise InputError("webMUSHRA runs only MUSHRA tests on headphones. Leave out --webmushra.")
    if not all((checkout / name).is_file() for name in ("index.html", "startup.js")):
        raise InputError(f"{checkout} is not a webMUSHRA checkout: it lacks index.html or startup.js.")
    hosted = Blueprint("webmushra", __name__, url_prefix="/webmushra")
    config = f"{plan.id}.yaml"
    files = {config, *(plan.audio(item, name).as_posix() for item in plan.items for name in plan.keys)}

    @hosted.get("/")
    def page() -> Any:
        if "config" not in request.args:
            return redirect(f"?config={config}")
        return _program_file(checkout, "index.html")

    @hosted.get("/<any('startup.js', 'favicon.ico'):name>", defaults={"part": "."})
    @hosted.get("/<any(lib, design, res):part>/<path:name>")
    def program(part: str, name: str) -> Response:
        return _program_file(checkout / part, name)

    @hosted.get("/configs/<path:name>")
    def material(name: str) -> Response:
        if name not in files:
            abort(404)
        return send_file(folder / CONFIGS / name, mimetype="text/yaml" if name == config else "audio/wav")

    @hosted.post(f"/{webmushra.SERVICE}")
    def results() -> str:
        body = request.get_data()
        ratings = webmushra.parse_post(body)
        try:
            store.add(webmushra.unblinded(ratings, plan))
        except (InputError, ConflictError) as error:
            store.keep_post(body, str(error))  # webMUSHRA sends a listener's ratings only once
            raise
        store.keep_post(body, None)
        _LOG.info("%s finished in webMUSHRA.", ", ".join(map(ratings.code, ratings.answers)))
        return ""  # anything else is taken for a failure

    return hosted


def _refusal(message: str, status: int) -> tuple[Response, int]:
    return jsonify(error=message), status


def _unavailable(error: Exception) -> tuple[Response, int]:
    _LOG.error("%s", error)
    return _refusal("The server cannot use its disk. Please tell the person running the test.", 503)


def create_app(folder: Path | str, checkout: Path | str | None = None) -> Flask:
    """Return a test as a WSGI application, which logs arrivals and finishes at the level INFO.

    Parameters
    ----------
    folder
        The test's folder.
    checkout
        A copy of webMUSHRA, to be hosted under ``/webmushra/`` as well.
    """
    folder = Path(folder).absolute()
    plan = read_plan(folder)
    for item in plan.items:
        paths = [folder / CONFIGS / plan.audio(item, name) for name in plan.keys]
        if not all(map(Path.is_file, paths)) or len({path.stat().st_size for path in paths}) > 1:
            raise InputError(f"Audio for {item.song} is missing or cut short in {paths[0].parent}.")
    store = Store(folder, plan.id)

    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.register_blueprint(_player(folder, plan, store))
    if checkout is not None:
        app.register_blueprint(_hosted_webmushra(folder, plan, store, Path(checkout).absolute()))
    store.prepare()

    app.register_error_handler(HTTPException, lambda error: _refusal(error.description, error.code))
    app.register_error_handler(ValidationError, lambda error: _refusal(first_problem(error), 400))
    app.register_error_handler(InputError, lambda error: _refusal(str(error), 400))
    app.register_error_handler(ConflictError, lambda error: _refusal(str(error), 409))
    app.register_error_handler(StoreError, _unavailable)
    app.register_error_handler(OSError, _unavailable)

    @app.before_request
    def refuse_other_sites() -> None:
        if request.method != "GET" and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            abort(403, "Ratings are taken only from the test's own page.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    return app
