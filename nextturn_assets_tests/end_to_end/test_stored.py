"""What version 0.1 stored from the invented samples, in manifest format 1, opens whole."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextturn_assets import load, score
from nextturn_assets.project.project import load_project
from nextturn_assets.recipes.registry import verify
from nextturn_assets.release.manifest import Release
from nextturn_assets_tests.support import run

DATASETS = ("followups", "chiron")


@pytest.fixture
def stored(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "project")
    project = load_project(folder / "nextturn.toml")
    (folder / "data/release").mkdir()
    for shelf in map(project.shelf, DATASETS):
        shelf.link.symlink_to(f"../releases/{shelf.dataset}/{shelf.history()[-1].release}")
    return project


def test_its_releases_verify_load_and_score(stored):
    config = stored.folder / "nextturn.toml"
    assert stored.datasets == list(DATASETS) and stored.of("followups").fewshot.quotas == {2: 2, 3: 2, 4: 1}
    for dataset in DATASETS:
        for release in (stored.open(dataset, id) for id in stored.shelf(dataset).ids()):
            assert release.manifest.format_version == 1
            assert {check.passed for check in verify(release)} == {True}
            for name, split in release.manifest.splits.items():
                assert len(load(dataset, name, release=release.id, config=config)) == split.rows
    report = score("chiron", stored.folder / "answers.jsonl", config=config).to_dict()
    assert report["missing"] == 0 and report["rouge_l_f1"] > 0


def test_a_build_keeps_them_and_adds_to_their_history(stored):
    def cli(*arguments):
        return json.loads(run("nextturn", *arguments, "--json", cwd=stored.folder).stdout)

    before = {dataset: stored.shelf(dataset).history() for dataset in DATASETS}
    assert cli("status", "--upstream")["upstream"]["followups"]["changed"] is False
    cli("build")
    for dataset, history in before.items():
        assert stored.shelf(dataset).history()[:-1] == history
        assert stored.shelf(dataset).ids()[:-1] == [build.release for build in history]
    assert [cli("diff", "followups")[key] for key in ("added", "removed", "moved")] == [[], [], []]


def test_it_is_judged_by_the_promises_that_it_made(stored):
    release = stored.open("followups")
    target = max(pq.read_table(release.files("validation")[0])["target"].to_pylist(), key=len)
    table = pq.read_table(file := release.files("finetuning")[0])
    rows = table.to_pylist()
    rows[0]["training_messages"][1]["content"] = target
    pq.write_table(pa.Table.from_pylist(rows, table.schema), file)
    for version, passed in ((1, True), (2, False)):
        release.manifest.format_version = version
        checks = verify(Release(release.folder, release.manifest))
        assert next(check.passed for check in checks if check.name == "finetuning_apart") is passed
