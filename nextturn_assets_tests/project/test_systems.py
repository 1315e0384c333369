"""`[systems.NAME]`: answers, scores and a report as cached assets."""

import json

import pandas as pd
import pytest

from nextturn_assets import NextturnError
from nextturn_assets.project.settings import settings_of
from nextturn_assets_tests.loopback import Server


def test_a_new_system_computes_only_its_own_and_a_bare_build_calls_none(bench):
    reply = {"choices": [{"message": {"content": "Is that so?"}, "finish_reason": "length"}]}
    with Server(lambda *_: (200, {}, reply)) as server:
        bench.set(datasets=["turns"]).set("systems", served={"model": "m", "endpoint": server.url})
        assert bench.build()[-1] == "turns_release" and not server.requests
        assert bench.build("turns_report") == ["turns_served_answers", "turns_served_scores", "turns_report"]
        asked = len(server.requests)
        bench.set("systems", **{"Own-Similar.baseline": "own-similar", "served.concurrency": 1})
        assert bench.build("turns_report") == ["turns_own_similar_answers", "turns_own_similar_scores", "turns_report"]
        assert len(server.requests) == asked
        assert bench.set("systems", **{"served.limit": 2}).build("turns_served_answers") == ["turns_served_answers"]
        assert len(server.requests) == asked + 2

    assets = bench.data / "assets"
    assert pd.read_parquet(assets / "turns_served_answers")["output"].tolist() == ["Is that so?"] * 2
    assert json.loads((assets / "turns_served_answers/_record.json").read_text())["notes"]["cut_off"] == 2
    assert len(pd.read_parquet(assets / "turns_served_scores")) == asked
    page = (assets / "turns_report/report.html").read_text("utf-8")
    assert "own_similar" in page and "Is that so?" in page


def test_an_interrupted_system_goes_on_from_its_answers(bench):
    def answer(*_):
        return (401, {}, {}) if len(server.requests) == 3 else (200, {}, {"choices": [{"message": {"content": "Yes"}}]})

    with Server(answer) as server:
        bench.set("systems", served={"model": "m", "endpoint": server.url, "concurrency": 1, "limit": 4})
        assert "followups_served_answers: " in bench.refusal("followups_served_answers")
        bench.build("followups_served_answers")
    assert len(server.requests) == 5


def test_an_edited_model_folder_makes_its_answers_stale(bench):
    (weights := bench.folder / "tuned/model.safetensors").parent.mkdir()
    bench.set("systems", tuned={"model": "tuned"})
    parts = []
    for content in (b"one", b"two"):
        weights.write_bytes(content)
        plan = bench.project.plan("turns")
        parts.append(plan.parts(plan.stages["turns_tuned_answers"])["local files"])
    assert parts[0] != parts[1]


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ({"a": {"modle": "m"}}, "Did you mean 'systems.a.model'"),
        ({"a": {"endpoint": "http://127.0.0.1:9"}}, "systems.a needs a `model`"),
        ({"a/b": {"model": "m"}}, "only letters, digits"),
    ],
)
def test_a_wrong_system_is_named(systems, message):
    with pytest.raises(NextturnError, match=message):
        settings_of({"systems": systems}, {})
