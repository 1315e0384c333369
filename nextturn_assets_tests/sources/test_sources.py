"""Chat formats, files as people save them, and the limits."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import resource
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import layouts
from benchmarks.commands import conversations_in
from nextturn_assets.engine.work import scratch_work
from nextturn_assets.sources import pieces, syntax
from nextturn_assets.sources.archives import SourceFile, zstd
from nextturn_assets.sources.records import Records
from nextturn_assets.sources.syntax import MAX_NESTING
from nextturn_assets_tests.support import SAMPLE_CSV, sample_chats


def records_in(path):
    with scratch_work() as work:
        return [
            Records(piece) for shard in pieces.cut(work, [SourceFile(path.name, path)], {"a", "b"}) for piece in shard
        ]


@pytest.mark.parametrize("name", layouts.CHAT_LAYOUTS)
def test_every_format_gives_the_same_prompts_and_targets(bench, sample, monkeypatch, name):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 8000)
    conversations = {id: said for id, said in conversations_in(SAMPLE_CSV) if id != "1011"}
    bench.set("followups", source=layouts.write_chat_layout(bench.folder, name, conversations)).build("followups")

    def texts(built):
        return {
            split: [(row["prompt"], row["target"]) for row in rows] for split, rows in built.splits("followups").items()
        }

    assert texts(bench) == texts(sample)
    assert bench.release("followups").manifest.license == "unknown"
    assert f"`{name}`" in (bench.release("followups").folder / "README.md").read_text("utf-8")


def said(role, content, **more):
    return {"role": role, "content": content, **more}


TEXT = {"type": "text", "text": "a"}


@pytest.mark.parametrize(
    ("messages", "chain"),
    [
        ([said("system", "s"), said("User", "a"), said("developer", "d"), said("assistant", " b ")], ["a", " b "]),
        ([said("assistant", "hello"), said("user", "a")], ["a"]),
        (
            [said("user", "a"), said("assistant", "wait", tool_calls=[{}]), said("tool", "t"), said("assistant", "b")],
            ["a", "b"],
        ),
        (
            [said("user", "a"), said("assistant", [{"type": "tool_use"}]), said("user", [{"type": "tool_result"}])],
            ["a"],
        ),
        (
            [said("user", "a"), said("assistant", "b"), said("user", "c"), said("user", "d"), said("assistant", "e")],
            list("abc"),
        ),
        (
            [said("user", [TEXT, TEXT]), said("assistant", "b"), said("user", [TEXT, {"type": "image_url"}])],
            ["a\na", "b"],
        ),
        ([said("user", "a"), said("assistant", None), said("user", "c")], ["a"]),
        ([said("user", "a"), said("assistant", " \n"), said("user", "c")], ["a"]),
    ],
)
def test_how_messages_become_a_chain(tmp_path, messages, chain):
    (records,) = records_in(layouts.write_records(tmp_path / "a.jsonl", [{"messages": messages}] * 2))
    table = recognise(FORMATS, records).read(records)
    assert table["turns"].to_pylist() == [chain, chain]
    assert len(set(table["conversation_id"].to_pylist())) == 1


def test_a_tree_follows_its_best_answers_and_every_reply_to_them(bench):
    def node(id, parent, rank=None, deleted=False):
        role, text = ("prompter", "assistant")[id[0] == "a"], f"This is what was written in the message called {id}."
        return {"message_id": id, "parent_id": parent, "role": role, "text": text, "rank": rank, "deleted": deleted}

    rows = [node("p", None), node("a0", "p", 0, True), node("a1", "p", 1), node("a2", "p", 2), node("a", "p")]
    rows += [node("p1", "a1"), node("p2", "a1"), node("p3", "a2"), node("p4", "lost"), node("p1", "a1")]
    rows = [{key: value for key, value in row.items() if value is not None} for row in rows]
    bench.use("followups", "tree.jsonl", rows, **{"fewshot.quotas": {}}).build("followups")
    fates = {row["message_id"]: bench.why("followups", row["message_id"]) for row in rows}
    assert {id: fate.get("reason") or fate["split"] for id, fate in fates.items()} == {
        **dict.fromkeys(("p1", "p2"), "validation"),
        **dict.fromkeys(("p", "a1"), "part_of_conversation"),
        **dict.fromkeys(("a2", "a", "p3"), "not_best_ranked"),
        "a0": "deleted",
        "p4": "no_path_to_root",
    }
    assert bench.release("followups").manifest.rows_in == len(rows)


def test_a_file_that_fits_two_formats_needs_the_setting(bench):
    rows = [layouts.openai(id, it)[0] | layouts.hh_rlhf(id, it)[0] for id, it in conversations_in(SAMPLE_CSV)]
    assert "Choose one with `format`" in bench.use("followups", "both.jsonl", rows).refusal("conversations")
    assert "conversations" in bench.set("followups", format="hh-rlhf").build("conversations")


def test_an_unknown_role_is_refused(bench):
    bench.use("followups", "a.jsonl", [{"messages": [said("narrator", "a")]}])
    assert "a.jsonl: unknown role 'narrator'" in bench.refusal("conversations")


def saved(header=str, cell=lambda _, value: value, above="", between="", **dialect):
    rows, text = sample_chats(), io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(map(header, rows[0]))
    for row in rows:
        writer.writerow(cell(key, value) for key, value in row.items())
        text.write(between)
    return (above + text.getvalue()).encode()


def relabelled(language):
    def cell(key, value):
        if key == "assigned_lang" and value == "en":
            return language
        return (
            value.replace("_", " ").title() + " "
            if "preferred" in key
            else value.upper()
            if key.startswith("is_")
            else value
        )

    return saved(cell=cell)


def in_zip():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/chats.csv", saved())
    return content.getvalue()


SAVED = {
    "bom.csv": lambda: b"\xef\xbb\xbf" + saved(quoting=csv.QUOTE_ALL),
    "semicolons.csv": lambda: saved(delimiter=";", above="sep=;\r\n"),
    "tabs.tsv": lambda: saved(delimiter="\t"),
    "old mac.txt": lambda: saved(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "title.csv": lambda: saved(above='"Export, January"\r\n,,,\r\n\r\n'),
    "gaps.csv": lambda: saved(between="\r\n  \r\n" + "," * 30 + "\r\n,,\r\n"),
    "headers.CSV": lambda: saved(header=lambda name: f" {name.replace('_', ' ').title()} "),
    **{f"{label}.csv": lambda label=label: relabelled(label) for label in ("EN", "en.", "English", "en-US", "eng")},
    "floats.csv": lambda: saved(cell=lambda key, value: f"{value}.0" if key.endswith(("_id", "wave")) else value),
    "a[1].csv.gz": lambda: gzip.compress(saved()),
    "a.csv.bz2": lambda: bz2.compress(saved()),
    "a.csv.xz": lambda: lzma.compress(saved()),
    "a.csv.zst": lambda: zstd.compress(saved()),
    "a.zip": in_zip,
    "array.json": lambda: b"\xef\xbb\xbf" + json.dumps(sample_chats()).encode(),
    "pretty.json": lambda: "\n".join(json.dumps(row, indent=2) for row in sample_chats()).encode(),
    "keys.jsonl": lambda: "\r\n\r\n".join(
        json.dumps({k.upper(): v for k, v in row.items()}) for row in sample_chats()
    ).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(bench, sample, monkeypatch, name):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 5000)
    (bench.folder / name).write_bytes(SAVED[name]())
    bench.set("followups", source=name).build("followups")
    assert bench.splits("followups") == sample.splits("followups")
    assert bench.release("followups").manifest.rows_in == len(sample_chats())


@pytest.mark.parametrize("source", ["parts", "parts/*.*", "."])
def test_folders_and_globs(bench, sample, source):
    (parts := bench.folder / "parts").mkdir()
    layouts.write_records(parts / "one.csv", sample_chats()[:20])
    layouts.write_records(parts / "two.parquet", sample_chats()[20:])
    for litter in ("._one.csv", "~$one.csv", "notes.md"):
        (parts / litter).write_bytes(b"\0")
    bench.set("followups", source=source).build("followups")
    assert bench.splits("followups") == sample.splits("followups")
    assert bench.build("followups") == []


def test_optional_columns_may_be_absent(bench, sample):
    bench.use("followups", "a.csv", [{key: row[key] for key in row if "_turn_" in key} for row in sample_chats()])
    bench.build("followups")
    assert [row["group_id"] for row in bench.rows("followups", "validation")] == [
        row["group_id"] for row in sample.rows("followups", "validation")
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", SAMPLE_CSV.read_text("utf-8").encode("cp1252", "replace"), "line 26 is not UTF-8"),
        ("a.csv", SAMPLE_CSV.read_text("utf-8").encode("utf-16"), "not UTF-8"),
        ("a.csv", b"chosen, rejected\nHuman: a, b", "a space after each ','"),
        ("a.jsonl", b'{}\n{"messages": []}\n', "line 1: Object missing required field `messages`"),
        ("a.csv", b"", "holds no records"),
        ("a.csv.gz", gzip.compress(SAMPLE_CSV.read_bytes())[:-200], "cut off"),
        ("a.csv.zst", zstd.compress(SAMPLE_CSV.read_bytes())[:-200], "cut off"),
        ("a.json", json.dumps(sample_chats()).encode()[:-200], "cut off"),
        ("a.parquet", b"PAR1", "not a readable Parquet file"),
        ("a.jsonl", b'{"messages": []}\n3\n', "line 2: expected a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_named(bench, name, content, message):
    (bench.folder / name).write_bytes(content)
    assert message in bench.set("followups", source=name).refusal("conversations")


cells = st.text('x ,"\r\n', max_size=6)


@given(st.lists(st.tuples(cells, cells, st.booleans()), max_size=25), st.integers(45, 90), st.integers(4, 40))
def test_cutting_a_csv_anywhere_alters_no_cell(tmp_path_factory, rows, size, window):
    def line(first, second, stray):
        quoted = ['"' + cell.replace('"', '""') + '"' for cell in (first, second)]
        return ",".join(['5" nail' if stray else "n", *quoted]) + "\r\n"

    (path := tmp_path_factory.mktemp("cut") / "a.csv").write_bytes(
        ("a,b,c\n" + "".join(line(*row) for row in rows)).encode()
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", size)
        patch.setattr(pieces, "HEAD_BYTES", window)
        found = [tuple(row.values()) for it in records_in(path) for row in it.table(["a", "b", "c"]).to_pylist()]
    assert found == [('5" nail' if stray else "n", first, second) for first, second, stray in rows]


@given(st.lists(st.text('x{}[]"\\,', max_size=8), max_size=20), st.integers(40, 90))
def test_cutting_a_json_array_anywhere_alters_no_value(tmp_path_factory, values, size):
    (path := tmp_path_factory.mktemp("cut") / "a.json").write_text(json.dumps([{"a": it, "z": {}} for it in values]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", size)
        assert [row["a"] for it in records_in(path) for row in it.table(["a"]).to_pylist()] == values


def test_a_dump_with_a_long_window(tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    (path := tmp_path / "RC.zst").write_bytes(packer.compress(b'{"a": 1}\n') + packer.flush())
    assert syntax.detect(SourceFile(path.name, path), set()) == (syntax.JsonLines(), 0)


def nested(levels):
    return b'{"messages": [], "x": ' + b"[" * levels + b"]" * levels + b"}\n"


def test_nesting_up_to_the_limit_is_read(bench):
    (bench.folder / "a.jsonl").write_bytes(nested(MAX_NESTING - 1).replace(b"messages", b"Messages"))
    assert "1 for no_followup" in bench.set("followups", source="a.jsonl").refusal("conversations")


def bomb(path):
    if path.suffix == ".parquet":
        column = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 4_000_000])
        pq.write_table(pa.table({"chosen": column}), path, store_schema=False, dictionary_pagesize_limit=1 << 30)
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.jsonl", "w") as member:
            member.writelines([b"\n" * (1 << 20)] * 300)
    else:
        path.write_bytes(zstd.compress(b" " * ((1 << 20) - 1) + b"\n") * 100_000)


OVER_LIMIT = {
    "long.jsonl": (lambda path: path.write_text(json.dumps({"chosen": "x" * (17 << 20)})), "limit of 16 MiB"),
    "open.csv": (lambda path: path.write_text('chosen\n"' + "x\n" * (30 << 20)), "line 2: a record is longer"),
    "long.parquet": (lambda path: layouts.write_records(path, [{"chosen": "x" * (17 << 20)}]), "limit of 16 MiB"),
    "deep.jsonl": (lambda path: path.write_bytes(nested(1_000_000)), "line 1 is nested deeper"),
    "deep.json": (lambda path: path.write_bytes(b"[" + nested(1_000_000) + b"]"), "nested deeper"),
    **dict.fromkeys(("bomb.zip", "bomb.jsonl.zst", "bomb.parquet"), (bomb, "more than 200 times its size")),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", OVER_LIMIT)
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_time(bench, name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    write, message = OVER_LIMIT[name]
    write(bench.folder / name)
    bench.set("followups", source=name).set(workers=2)
    assert (
        message
        in bench.cli(
            "build", "conversations", ok=False, preexec_fn=cap, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        ).stderr
    )
