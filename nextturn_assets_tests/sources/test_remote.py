"""Downloading and publishing, with the real clients against loopback servers."""

import hashlib
import io
import shutil
import zipfile

import pytest

from benchmarks.ui_run import free_port
from nextturn_assets.sources.location import WINNING_ARGS
from nextturn_assets_tests.loopback import Server
from nextturn_assets_tests.support import SAMPLE_CSV, SAMPLE_FORUM, SAMPLE_TOKENIZER

CHATS = SAMPLE_CSV.read_bytes()
STAMPS = ("source_name", "source_revision")


def test_a_pinned_download_survives_faults_and_then_works_offline(bench, sample, hub, monkeypatch, tmp_path):
    pin = hub.commit("org/chats", {"chats.csv": CHATS})
    tokenizer = hub.commit(
        "org/model", {"model.safetensors": b"x", **{it.name: it.read_bytes() for it in SAMPLE_TOKENIZER.iterdir()}}
    )
    hub.commit("org/chats", {"chats.csv": b"newer"})
    hub.faults += [
        ("GET", "/tree/", 503),
        ("HEAD", "chats.csv", 429),
        *(("GET", "chats.csv", it) for it in (500, "cut")),
    ]
    bench.set("followups", source=f"hf://datasets/org/chats@{pin}/chats.csv", tokenizer=f"org/model@{tokenizer}")
    bench.cli("build", "followups")
    assert not hub.faults and not [path for _, path in hub.requests if "safetensors" in path]
    assert bench.splits("followups", STAMPS) == sample.splits("followups", STAMPS)
    assert [bench.rows("followups", "validation")[0][stamp] for stamp in STAMPS] == ["org/chats", pin]
    assert bench.json("status", "followups", "--upstream")["upstream"]["followups"]["newer"] == hub.heads["org/chats"]

    next((tmp_path / "hub").rglob("chats.csv")).write_bytes(CHATS.replace(b"basil", b"bazil"))
    assert bench.json("build", "followups")["computed"] == ["raw_source"]

    release = bench.release("followups").id
    shutil.rmtree(bench.data)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert bench.json("build", "followups")["releases"]["followups"]["id"] == release


def test_a_new_revision_of_the_same_file_recomputes_no_text_and_is_remembered(bench, hub):
    pin = hub.commit("org/chats", {"data/a.csv": CHATS, "README.md": b"one"})
    bench.set("followups", source=f"hf://datasets/org/chats@{pin}/data/**/*.csv", follow="main").cli(
        "build", "followups"
    )
    newer = hub.commit("org/chats", {"data/a.csv": CHATS, "README.md": b"two"})
    assert bench.json("build", "followups")["computed"] == []
    assert bench.json("build", "followups", "--upstream")["computed"] == ["raw_source", "followups_release"]
    assert bench.json("build", "followups")["computed"] == []
    assert bench.release("followups").manifest.source.revision == newer
    assert bench.json("diff", "followups")["changed"] == []


def test_transformers_resolves_a_hub_tokenizer_from_the_download(bench, sample, hub):
    files = {"tokenizer.json": (SAMPLE_TOKENIZER / "tokenizer.json").read_bytes(), "audio_tokenizer/weights": b"x"}
    hub.commit("org/model", files | {"config.json": b'{"model_type": "gpt2"}'})
    bench.set("followups", tokenizer="org/model").cli("build", "followups")
    assert bench.splits("followups") == sample.splits("followups")
    assert not [path for _, path in hub.requests if "weights" in path]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("org/gated/chats.csv", "gated"),
        ("org/nothing/chats.csv", "no such repository"),
        (f"org/chats@{'0' * 40}/chats.csv", "no such revision"),
        ("org/chats/other.csv", "no such file"),
        ("org/chats/offline.csv", "cannot be reached"),
    ],
)
def test_hub_failures_are_explained(bench, hub, monkeypatch, source, message):
    for repo in ("org/chats", "org/gated"):
        hub.commit(repo, {"chats.csv": CHATS})
    hub.gated.add("org/gated")
    if "offline" in source:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert (
        message in bench.set("followups", source=f"hf://datasets/{source}").cli("build", "raw_source", ok=False).stderr
    )


def corpus_zip(extra=b""):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for file in SAMPLE_FORUM.iterdir():
            archive.writestr(f"winning-args-corpus/{file.name}", file.read_bytes() + extra)
    return content.getvalue()


def test_the_default_corpus_is_retried_recorded_and_never_swapped_silently(bench, sample, monkeypatch, tmp_path):
    served = [corpus_zip()]

    def answer(_, __, request):
        tag = hashlib.sha256(served[-1]).hexdigest()
        return (304, {}, b"") if request.headers["If-None-Match"] == tag else (200, {"ETag": tag}, served[-1])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Server(answer) as server:
        monkeypatch.setenv("NEXTTURN_CONVOKIT_ENDPOINT", server.url)
        server.faults += [("GET", ".zip", 503), ("GET", ".zip", "cut")]
        bench.set("chiron", source=WINNING_ARGS).build("chiron")
        release = bench.release("chiron")
        assert release.manifest.source.revision == hashlib.sha256(served[0]).hexdigest()
        assert (release.folder / "raw/winning-args-corpus.zip").read_bytes() == served[0]
        assert bench.splits("chiron") == sample.splits("chiron")
        assert bench.json("status", "chiron", "--upstream")["upstream"]["chiron"]["changed"] is False

        served.append(corpus_zip(b"\n"))
        requests = len(server.requests)
        shutil.rmtree(bench.data / "cache")
        bench.build("chiron")
        assert len(server.requests) == requests and bench.release("chiron") == release
        next((tmp_path / "cache").rglob(release.manifest.source.revision)).unlink()
        assert "has changed" in bench.refusal("chiron")
        bench.cli("build", "chiron", "--upstream")
        assert bench.release("chiron").manifest.source.revision == hashlib.sha256(served[1]).hexdigest()


def test_a_urls_secrets_stay_out_of_messages_and_releases(bench):
    with Server(lambda _, path, __: (200, {}, CHATS) if path == "/a.csv" else (404, {}, b"")) as server:
        address = server.url.replace("//", "//me:hunter2@")
        message = bench.set("followups", source=f"{address}/b.csv?token=hunter2").refusal("followups")
        bench.set("followups", source=f"{address}/a.csv?token=hunter2").build("followups")
    assert "404" in message and "hunter2" not in message
    assert not [file for file in bench.data.rglob("*.*") if file.is_file() and b"hunter2" in file.read_bytes()]


@pytest.fixture
def signed_in(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_invented")
    return hub


def test_publish_is_one_private_commit_without_raw_or_stale_files(bench, signed_in, tmp_path):
    bench.set("chiron", jsonl=True).build("chiron")
    assert "qa/val-00000-of-00001.parquet" in bench.json("publish", "chiron", "me/data", "--dry-run")["upload"]
    assert {method for method, _ in signed_in.requests} == {"GET"}
    signed_in.faults += [("POST", "/commit/", 502), ("POST", "/preupload/", 429)]
    bench.cli("publish", "chiron", "me/data")
    assert len(signed_in.commits) == 2 and "me/data" in signed_in.private and not signed_in.faults

    signed_in.commit("me/data", signed_in.files("me/data") | {"qa/notes.txt": b"mine"})
    bench.set("chiron", jsonl=False, seed=1).build("chiron")
    assert len(bench.json("publish", "chiron", "me/data")["delete"]) == 3
    own = {name for name in bench.release("chiron").manifest.sha256 if not name.startswith("raw/")}
    assert set(signed_in.files("me/data")) == own | {"manifest.json", ".gitattributes", "qa/notes.txt"}
    for name, content in signed_in.files("me/data").items():
        (file := tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    assert bench.json("verify", tmp_path / "clone")["passed"]


def test_publish_refuses_what_would_leak_or_overwrite(bench, signed_in):
    bench.build("followups")
    signed_in.commit("me/open", {})
    assert "is public" in bench.cli("publish", "followups", "me/open", ok=False).stderr
    signed_in.commit("me/used", {"README.md": b"mine"})
    assert "did not write" in bench.cli("publish", "followups", "me/used", "--public", ok=False).stderr
    bench.cli("publish", "followups", "me/new", "--public")
    assert not signed_in.private
    commits = len(signed_in.commits)
    bench.release("followups").files("validation")[0].write_bytes(b"")
    assert "does not verify" in bench.cli("publish", "followups", "me/other", ok=False).stderr
    assert len(signed_in.commits) == commits
