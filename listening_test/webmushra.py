"""Talking to a stock webMUSHRA: the config it reads, and the results it posts."""

import html
import json
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, Field, ValidationError

from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from listening_test.plan import RECOMMENDED_EXCERPT_S, Item, Plan, first_problem
from listening_test.ratings import LOW_ANCHOR, MAX_SCORE, REFERENCE, Ratings, Trial

SERVICE = "service/write.php"
TRAINING = "training"


def _yaml(value: object, indent: str = "") -> str:
    """Return block YAML with plain keys and quoted values, which webMUSHRA's old parser reads right."""
    deeper = indent + "  "
    if isinstance(value, dict):
        return "".join(f"\n{indent}{key}:{_yaml(inner, deeper)}" for key, inner in value.items())
    if isinstance(value, list):
        entries = (_yaml(inner, deeper) for inner in value)
        return "".join(
            f"\n{indent}-" + (" " + entry.lstrip() if isinstance(inner, dict) else entry)
            for inner, entry in zip(value, entries, strict=True)
        )
    return " " + json.dumps(value, ensure_ascii=False)


def _html(text: str) -> str:
    """Escape text for webMUSHRA, which inserts it as HTML."""
    return "<br>".join(html.escape(text).splitlines())


def _trial_page(plan: Plan, item: Item) -> dict[str, object]:
    built_in = {REFERENCE, LOW_ANCHOR} if plan.design.paper else {REFERENCE}
    listed = sorted(plan.keys.keys() - built_in, key=plan.keys.__getitem__)
    return {
        "type": "mushra",
        "id": item.key,
        "name": "Trial",
        "content": _html(plan.design.asked),
        "strict": item.duration_s <= RECOMMENDED_EXCERPT_S,
        "showWaveform": True,
        "enableLooping": True,
        "showConditionNames": False,
        "createAnchor35": plan.design.paper,
        "createAnchor70": False,
        "reference": _url(plan, item, REFERENCE),
        "stimuli": {plan.keys[name]: _url(plan, item, name) for name in listed},
    }


def _url(plan: Plan, item: Item, condition: str) -> str:
    return f"configs/{plan.audio(item, condition).as_posix()}"


def config_text(plan: Plan) -> str:
    """Return the test as a webMUSHRA config, with no song's or system's name in it."""
    first = plan.items[0]
    config = {
        "testname": " ".join(plan.design.title.split()),
        "testId": plan.id,
        "bufferSize": 2048,
        "stopOnErrors": True,
        "showButtonPreviousPage": False,
        "remoteService": SERVICE,
        "pages": [
            {
                "type": "consent",
                "id": "consent",
                "name": "Consent",
                "mustConsent": True,
                "content": f"<p>{_html(plan.design.consent)}</p>",
            },
            {
                "type": "volume",
                "id": "volume",
                "name": "Volume",
                "content": "Put on your headphones and set a comfortable level. Keep it for the whole test.",
                "stimulus": _url(plan, first, REFERENCE),
                "defaultVolume": 0.5,
            },
            _trial_page(plan, first) | {"id": TRAINING, "name": "Training, which does not count"},
            ["random", *(_trial_page(plan, item) for item in plan.items)],
            {
                "type": "finish",
                "name": "Send your ratings",
                "content": "Nothing is saved until you send it.",
                "showResults": False,
                "showErrors": True,
                "questionnaire": [
                    {"type": "text", "label": "Listener code", "name": "listener"},
                    {"type": "long_text", "label": "Comments", "name": "comment", "optional": True},
                ],
            },
        ],
    }
    return _yaml(config).lstrip() + "\n"


class _Response(BaseModel):
    stimulus: str
    score: float = Field(ge=0, le=MAX_SCORE)
    time: int = 0


class _MushraTrial(BaseModel):
    id: str
    responses: list[_Response]


class _Participant(BaseModel):
    name: list[str] = []
    response: list[str | float | None] = []


class _Session(BaseModel):
    test_id: str = Field(alias="testId")
    uuid: str = Field("", max_length=100)
    participant: _Participant = _Participant()
    trials: list[dict[str, object]]


def parse_post(body: bytes) -> Ratings:
    """Read one listener's results from the body of webMUSHRA's request.

    The body claims to be a form, but its JSON is not encoded: form decoding would cut it at an ampersand.
    Releases that send no uuid get a digest of the results in its place.
    """
    payload = body.removeprefix(b"sessionJSON=")
    if payload.startswith(b"%"):  # a client that does encode it
        payload = unquote_to_bytes(payload.replace(b"+", b" "))
    try:
        session = _Session.model_validate_json(payload)
        pages = [_MushraTrial.model_validate(page) for page in session.trials if page.get("type") == "mushra"]
    except ValidationError as error:
        raise InputError(f"These are not webMUSHRA's results ({first_problem(error)}).") from error
    trials = [
        ({r.stimulus: r.score for r in page.responses}, page.id, str(page.responses[0].time))
        for page in pages
        if page.responses
    ]
    answers = {
        name: "" if response is None else str(response)
        for name, response in zip(session.participant.name, session.participant.response, strict=False)
    }
    listener = session.uuid or digest(answers, trials)[:32]
    return Ratings(
        session.test_id,
        tuple(Trial(listener, song, scores, time_ms) for scores, song, time_ms in trials),
        {listener: answers},
    )


def unblinded(ratings: Ratings, plan: Plan) -> Ratings:
    """Return ratings under the real names of their songs and conditions, and without the training."""
    if ratings.test_id.casefold() != plan.id:
        raise InputError(f"These ratings are from the test {ratings.test_id!r}, not from {plan.id}.")
    songs = {item.song: item.song for item in plan.items}
    conditions = {name: name for name in plan.keys} | {key: name for name, key in plan.keys.items()}
    # A song's name may look like a key, so names are translated only in trials that hold keys.
    keyed = {item.key: item.song for item in plan.items}
    trials = []
    for trial in ratings.trials:
        is_blind = not trial.scores.keys().isdisjoint(plan.keys.values())
        if is_blind and trial.song == TRAINING:
            continue
        song = (keyed if is_blind else songs).get(trial.song)
        if song is None or not trial.scores.keys() <= conditions.keys():
            raise InputError(f"The trial {trial.song!r} or one of its conditions is not part of {plan.id}.")
        trials.append(replace(trial, song=song, scores={conditions[c]: s for c, s in trial.scores.items()}))
    return replace(ratings, test_id=plan.id, trials=tuple(trials))
