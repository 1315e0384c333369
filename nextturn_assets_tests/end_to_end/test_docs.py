"""The manual's commands and examples, and the installed package."""

import os
import re
import sys

import pytest

from nextturn_assets.cli import nextturn
from nextturn_assets.project.settings import settings_type
from nextturn_assets.project.template import settings_text
from nextturn_assets.recipes.followups.rendering import SCHEMA
from nextturn_assets.recipes.followups.settings import COMMUNITY_ALIGNMENT, PINNED_CHATS, PINNED_TOKENIZER
from nextturn_assets_tests.loopback import Server
from nextturn_assets_tests.sources.test_remote import corpus_zip
from nextturn_assets_tests.support import ROOT, SAMPLE_CSV, SAMPLE_TOKENIZER, SMALL_MODEL, STAGES, run

PAGES = {page.stem: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
# Set-up, servers and benchmarks: CI runs the first, and test_dagster and test_resilience start the second.
RUN_ELSEWHERE = re.compile(r"make |source |pip |nextturn ui|dagster dev|dask |.*scheduler=|python -m benchmarks")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if not RUN_ELSEWHERE.match(line)]


def run_page(page, folder, **replaced):
    environment = os.environ | {"DAGSTER_CLI_ASSET_MATERIALIZE_MODULE_NAME": "nextturn_assets.definitions"}
    for line in commands(page):
        for shown, actual in replaced.items():
            line = line.replace(shown, actual)
        run("bash", "-c", line, cwd=folder, env=environment)
    for code in blocks(page, "python"):
        run(sys.executable, "-c", code, cwd=folder)


@pytest.mark.parametrize(
    "page", [it for it in PAGES if it not in ("README", "evaluation") and (commands(it) or blocks(it, "python"))]
)
def test_a_pages_examples_run(bench, hub, monkeypatch, page):
    monkeypatch.setenv("HF_TOKEN", "hf_invented")
    bench.cli("build")
    run_page(page, bench.folder)


def test_the_readme_builds_the_default_sources(tmp_path, hub, monkeypatch):
    tokenizer, revision = PINNED_TOKENIZER.split("@")
    for repo, sha, files in (
        (
            COMMUNITY_ALIGNMENT,
            re.search("@(\\w+)", PINNED_CHATS)[1],
            {"community_alignment.csv": SAMPLE_CSV.read_bytes()},
        ),
        (tokenizer, revision, {file.name: file.read_bytes() for file in SAMPLE_TOKENIZER.iterdir()}),
    ):
        hub.commits[repo, sha], hub.heads[repo] = files, sha
    with Server(lambda *_: (200, {}, corpus_zip())) as convokit:
        monkeypatch.setenv("NEXTTURN_CONVOKIT_ENDPOINT", convokit.url)
        run_page("README", tmp_path, CONVERSATION_ID="1011")
    assert "license: cc-by-4.0" in (tmp_path / "data/release/followups/README.md").read_text("utf-8")


@pytest.mark.heavy
def test_the_evaluation_page_runs(bench, downloaded):
    bench.build("followups", "chiron")
    model = downloaded(SMALL_MODEL, "model.safetensors", "generation_config.json")
    with Server(lambda *_: (200, {}, {"choices": [{"message": {"content": "Yes."}}]})) as endpoint:
        run_page("evaluation", bench.folder, **{SMALL_MODEL: model, "http://127.0.0.1:8000": endpoint.url})


def test_the_manual_names_everything():
    manual = "".join(PAGES.values())
    assert [
        name
        for name in (*STAGES, *(reason for stage in STAGES.values() for reason in stage.drops), *SCHEMA.names)
        if name not in manual
    ] == []
    assert [name for name in nextturn.commands if f"| `{name}" not in PAGES["commands"]] == []
    assert blocks("settings", "toml") == [settings_text(settings_type()()).replace("\n\n#", "\n#")]
    for page, text in PAGES.items():
        for link in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert ((ROOT if page == "README" else ROOT / "docs") / link).exists()


def test_the_demo_scores_its_answers_and_spares_a_real_project(bench):
    assert "not the demo" in bench.cli("demo", ".", ok=False).stderr
    assert "exists" in bench.cli("init", ok=False).stderr
    report = bench.json("demo")
    assert report["score"]["missing"] == 0 and report["score"]["rouge_l_f1"] > 0
    assert "own_similar" in (bench.folder / report["report"]).read_text("utf-8") and not bench.data.exists()


@pytest.mark.heavy
def test_the_demo_runs_from_a_wheel(tmp_path):
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", ROOT)
    assert not list((tmp_path / "site").glob("*.pth"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert "ROUGE-L" in run(tmp_path / "site/bin/nextturn", "demo", cwd=tmp_path, env=environment).stdout
    assert str(tmp_path / "site") in (tmp_path / "nextturn-demo/data/assets/raw_source/_record.json").read_text()
