import json
import mimetypes

import pytest

from immersiveflow.core.errors import InputError
from listening_test.app import MAX_REQUEST_BYTES, create_app
from listening_test.plan import CONFIGS
from listening_test.schedule import pages
from listening_test.store import Store
from tests.listening_test.material import TOKEN

ME = f"/api/listeners/{TOKEN}"
RATED = {"scores": [100, 80, 60, 40, 0], "time_ms": 5}
SERVICE = "/webmushra/service/write.php"


@pytest.fixture
def client(folder, plan, tmp_path):
    checkout = tmp_path / "checkout"
    for name in (
        "index.html",
        "startup.js",
        "lib/a.js",
        "results/x/mushra.csv",
        "service/write.php",
        ".git/config",
    ):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(name)
    client = create_app(folder, checkout).test_client()
    assert client.put(ME, json={"test": plan.id, "listener": "L1"}).json["page"] == 0
    return client


def test_each_slider_gets_its_stimulus_under_the_same_headers(client, folder, plan):
    item, conditions = pages(plan, 0)[0]
    responses = [client.get(f"{ME}/pages/0/audio/{number}", buffered=True) for number in range(6)]
    for response, name in zip(responses, ("reference", *conditions), strict=True):
        assert response.data == (folder / CONFIGS / plan.audio(item, name)).read_bytes()
    assert len({tuple(h for h in response.headers if h[0] != "Date") for response in responses}) == 1
    assert not {"ETag", "Last-Modified", "Content-Disposition"} & set(responses[0].headers.keys())


def test_no_reply_holds_a_conditions_name_or_key(client, plan):
    replies = [client.get(path, buffered=True) for path in ("/", "/api/test", ME, f"{ME}/pages/3/audio/1")]
    replies += [client.put(f"{ME}/pages/{n}", json=RATED) for n in range(5)]
    secrets = (*plan.keys.keys() - {"reference"}, *plan.keys.values())
    assert not [secret for secret in secrets for reply in replies if secret in reply.text]


def test_scripts_have_their_type_whatever_the_systems_table_says(client, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    paths = "/", "/static/main.js", "/static/player.css", "/webmushra/startup.js", "/webmushra/lib/a.js"
    assert [client.get(path, buffered=True).mimetype.removeprefix("text/") for path in paths] == [
        *("html", "javascript", "css", "javascript", "javascript")
    ]


def test_pages_are_saved_in_order_and_once(client, folder, plan):
    assert client.put(f"{ME}/pages/1", json=RATED).status_code == 404
    assert client.get(f"{ME}/pages/2/audio/0").status_code == 404
    assert [client.put(f"{ME}/pages/{n}", json=RATED).json["page"] for n in (0, 0, 1, 1, 0)] == [
        1,
        1,
        2,
        2,
        2,
    ]
    assert client.put(f"{ME}/pages/1", json=RATED | {"scores": [100] * 5}).status_code == 409
    (trial,) = Store(folder, plan.id).ratings().trials
    item, conditions = pages(plan, 0)[1]
    assert (trial.song, trial.scores) == (item.song, dict(zip(conditions, RATED["scores"], strict=True)))


@pytest.mark.parametrize("scores", [[1] * 4, [101] * 5, [-1] * 5, [None] * 5, ["1"] * 5, [True] * 5, 3])
def test_wrong_scores_are_refused(client, scores):
    assert client.put(f"{ME}/pages/0", json=RATED | {"scores": scores}).status_code == 400
    assert client.get(ME).json["page"] == 0


def test_large_foreign_and_unknown_requests_are_refused(client):
    assert client.put(f"{ME}/answers", data=b" " * (MAX_REQUEST_BYTES + 1)).status_code == 413
    assert (
        client.put(f"{ME}/pages/0", json=RATED, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    )
    assert client.put(f"/api/listeners/{'f' * 32}/pages/0", json=RATED).status_code == 404
    assert client.put(f"/api/listeners/{'f' * 32}", json={"test": "other", "listener": ""}).status_code == 400


@pytest.mark.parametrize(
    "path",
    [
        *("/plan.json", "/ratings.sqlite", "/static/../app.py", f"{ME}/pages/0/audio/6"),
        *("/webmushra/configs/../../plan.json", "/webmushra/configs/%2e%2e/%2e%2e/ratings.sqlite"),
        *(
            "/webmushra/results/x/mushra.csv",
            "/webmushra/lib/../results/x/mushra.csv",
            "/webmushra/.git/config",
        ),
    ],
)
def test_listeners_cannot_read_other_files(client, path):
    assert client.get(path).status_code == 404


def test_a_checkout_is_hosted_with_the_tests_config(client, plan):
    assert client.get("/webmushra/").location == f"?config={plan.id}.yaml"
    for path, text in [("?config=x", "index.html"), ("startup.js", "startup.js"), ("lib/a.js", "lib/a.js")]:
        assert client.get(f"/webmushra/{path}", buffered=True).text == text
    assert plan.id in client.get(f"/webmushra/configs/{plan.id}.yaml", buffered=True).text


def post(client, plan, **changes):
    responses = [
        {
            "stimulus": "reference" if name == "reference" else key,
            "score": str(90 - n),
            "comment": None,
            "time": 7,
        }
        for n, (name, key) in enumerate(plan.keys.items())
    ]
    session = {
        "testId": plan.id,
        "participant": {"name": ["listener", "comment"], "response": ["Zoë", "R&B, 50%ab + more"]},
        "trials": [{"id": key, "type": "mushra", "responses": responses} for key in ("training", "t03")],
        "uuid": "u1",
    }
    body = "sessionJSON=" + json.dumps(session | changes, ensure_ascii=False)
    return client.post(SERVICE, data=body.encode(), content_type="application/x-www-form-urlencoded")


def test_webmushras_post_is_saved_once_with_its_comment_and_without_the_training(client, folder, plan):
    assert [
        (response.status_code, response.data) for response in (post(client, plan), post(client, plan))
    ] == [(200, b"")] * 2
    ratings = Store(folder, plan.id).ratings()
    (trial,) = ratings.trials
    assert (trial.song, trial.scores) == (
        plan.items[2].song,
        {name: 90 - n for n, name in enumerate(plan.keys)},
    )
    assert ratings.answers["u1"] == {"listener": "Zoë", "comment": "R&B, 50%ab + more"}


def test_a_post_from_another_test_is_refused_but_kept(client, folder, plan):
    assert post(client, plan, testId="other").status_code == 400
    assert client.post(SERVICE, data=b"sessionJSON={").status_code == 400
    ratings = Store(folder, plan.id).ratings()
    assert not ratings.trials
    assert "not counted: 1." in ratings.notes[0]


def test_missing_audio_and_a_wrong_checkout_are_found_at_the_start(folder, plan, tmp_path):
    with pytest.raises(InputError, match="not a webMUSHRA checkout"):
        create_app(folder, tmp_path)
    (folder / CONFIGS / plan.audio(plan.items[1], "halo")).write_bytes(b"RIFF")
    with pytest.raises(InputError, match="missing or cut short"):
        create_app(folder)
