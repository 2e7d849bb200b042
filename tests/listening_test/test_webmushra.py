import re
from urllib.parse import quote_plus

import pytest
import yaml

from immersiveflow.core.errors import InputError
from listening_test.plan import Design
from listening_test.ratings import Ratings, Trial
from listening_test.webmushra import config_text, parse_post, unblinded


@pytest.mark.parametrize("paper", [False, True])
def test_the_config_lists_every_stimulus_in_the_form_that_webmushra_reads(folder, plan, paper):
    plan = plan.model_copy(update={"design": Design(paper=paper, question='Zoë: <script>"a"\\n\n# 1e3')})
    text = config_text(plan)
    assert all(
        re.fullmatch(r' *(-|- "random"|(- )?\w+:( ".*"| [0-9.]+| true| false)?)', line)
        for line in text.splitlines()
    )
    random, *trials = yaml.safe_load(text)["pages"][3]
    assert (random, len(trials)) == ("random", 3)
    for trial in trials:
        assert trial["content"] == "Zoë: &lt;script&gt;&quot;a&quot;\\n<br># 1e3"
        assert (trial["createAnchor35"], plan.keys["anchor35"] in trial["stimuli"]) == (paper, not paper)
        assert all(
            (folder / "webmushra" / url).is_file() for url in (trial["reference"], *trial["stimuli"].values())
        )


def test_real_posts_are_read_whole_whether_encoded_or_not(shared):
    body = (shared / "webmushra" / "post_body_ampersand.txt").read_bytes()
    ratings = parse_post(body)
    assert list(ratings.answers.values()) == [
        {"listener": "L04", "age": "30", "feedback": "R&B sounded good"}
    ]
    assert parse_post(quote_plus(body, safe="=").encode()) == ratings
    first, _ = parse_post((shared / "webmushra" / "post_body.txt").read_bytes()).trials
    assert first.scores == {"anchor35": 17, "model_a": 75, "passive": 45, "reference": 100}


def test_ratings_that_are_not_of_the_plan_are_refused(plan):
    for trial in (
        Trial("a", "t09", {plan.keys["halo"]: 1}),
        Trial("a", "t01", {plan.keys["halo"]: 1, "x": 2}),
    ):
        with pytest.raises(InputError, match="not part of"):
            unblinded(Ratings(plan.id, (trial,)), plan)
