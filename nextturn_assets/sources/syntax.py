"""How a text file is laid out, and where its records end, so that it can be cut without being parsed."""

import codecs
import csv
import re
from collections.abc import Set
from dataclasses import dataclass

import regex

from nextturn_assets.errors import NextturnError
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.archives import SourceFile

HEAD_BYTES = 1 << 18
HEADER_SEARCH_LINES = 50
DELIMITERS = ",;\t|"
_NEXT_BRACE = regex.compile(rb'(?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+([{}])', regex.DOTALL)


@dataclass(frozen=True)
class JsonLines:
    def last_end(self, data: bytes, *, aligned: bool) -> int:
        """Where the last whole record in `data` ends, or 0. `aligned` says that `data` starts at a record."""
        return data.rfind(b"\n") + 1


@dataclass(frozen=True)
class JsonObjects:
    """Objects that may span lines: the items of an array, or one after another."""

    in_array: bool

    def last_end(self, data: bytes, *, aligned: bool) -> int:
        end = position = depth = 0
        while aligned and depth < 100_000 and (brace := _NEXT_BRACE.match(data, position)):
            position = brace.end()
            depth += 1 if brace[1] == b"{" else -1
            end = end if depth else position
        return end


@dataclass(frozen=True)
class Csv:
    delimiter: str
    header: tuple[str, ...]

    def last_end(self, data: bytes, *, aligned: bool) -> int:
        breaks = regex.escape(self.delimiter).encode() + rb"\r\n"
        records = regex.compile(
            rb'(?:(?:[^"\r\n]++|(?<![^%b])"(?:[^"]++|"")*+"|(?<=[^%b])"++)*+[\r\n])*+' % (breaks, breaks)
        )
        # An odd run of quotes in mid-field either closes a quoted field or is plain text, so what follows it is
        # outside quotes whatever came before.
        closing = regex.compile(rb'[^"%b]"(?:"")*+(?=[^"])' % breaks).search(data, max(0, len(data) - HEAD_BYTES))
        for start in (*([closing.end()] if closing else []), *([0] if aligned else [])):
            if (found := records.match(data, start)) and found.end() > start:
                return found.end()
        return 0


Syntax = JsonLines | JsonObjects | Csv


def detect(file: SourceFile, known_fields: Set[str]) -> tuple[Syntax, int]:
    """A file's syntax, and the offset of its first record."""
    with file.open() as read:
        head = read(HEAD_BYTES)
    if b"\0" in head[:16] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NextturnError(f"{file.name} is not UTF-8 text. Save it as UTF-8 CSV or JSON, or as Parquet.")
    body = head.removeprefix(codecs.BOM_UTF8).lstrip(b" \r\n")
    start = len(head) - len(body)
    if file.inner_name.suffix not in (".csv", ".tsv"):
        if body.startswith(b"["):
            return JsonObjects(in_array=True), start + 1
        if re.match(rb"\{[ \t\r]*\n", body):
            return JsonObjects(in_array=False), start
        if body.startswith(b"{") or file.inner_name.suffix in (".json", ".jsonl", ".ndjson"):
            return JsonLines(), start
    lines = body.splitlines(keepends=True)[:HEADER_SEARCH_LINES]
    if not lines:
        return JsonLines(), start
    texts = [line.decode(errors="replace").rstrip("\r\n") for line in lines]
    known = [len(known_fields & {plain_name(cell) for cell in re.split(f'[{DELIMITERS}"]', text)}) for text in texts]
    number = known.index(max(known))
    try:
        delimiter = csv.Sniffer().sniff(texts[number][:4096], DELIMITERS).delimiter
    except csv.Error:  # a single column
        delimiter = ","
    if all(re.match(rf'[^{delimiter}"]*[{delimiter}] ', text) for text in texts[number : number + 2]):
        raise NextturnError(
            f"{file.name} has a space after each {delimiter!r}, which cannot be told from a message's own. "
            "Save it without those spaces."
        )
    header = next(csv.reader([texts[number][:65536]], delimiter=delimiter, skipinitialspace=True), [])
    return Csv(delimiter, tuple(map(plain_name, header))), start + sum(map(len, lines[: number + 1]))
