"""What differs between two releases of a dataset."""

from collections import defaultdict
from collections.abc import Container, Mapping
from functools import reduce
from operator import getitem
from typing import Any

import msgspec
from xxhash import xxh3_128_intdigest

from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release

RowDigests = dict[str, dict[str, int]]
"""For each row's id, its digest in each split that it has a form in. The last is its most specific split."""


def diff(old: Release, new: Release, id_column: str, stamps: Container[str] = ()) -> dict[str, Any]:
    """`id_column` may be a dotted path. Columns in `stamps` are no part of a row's content."""
    before, after = (_digests(release, id_column, stamps) for release in (old, new))
    common = sorted(before.keys() & after.keys())
    settings_before, settings_after = _settings(old), _settings(new)
    return {
        "old": old.id,
        "new": new.id,
        "added": sorted(after.keys() - before.keys()),
        "removed": sorted(before.keys() - after.keys()),
        "changed": [id for id in common if _changed(before[id], after[id])],
        "moved": [
            {"id": id, "from": _split(before[id]), "to": _split(after[id])}
            for id in common
            if _split(before[id]) != _split(after[id])
        ],
        "settings": {
            key: {"old": settings_before.get(key), "new": settings_after.get(key)}
            for key in sorted(settings_before | settings_after)
            if settings_before.get(key) != settings_after.get(key)
        },
    }


def _digests(release: Release, id_column: str, stamps: Container[str]) -> RowDigests:
    rows: RowDigests = defaultdict(dict)
    for split in release.manifest.splits:
        for row in rows_in(release.files(split)):
            content = {key: value for key, value in row.items() if key not in stamps}
            rows[str(reduce(getitem, id_column.split("."), row))][split] = xxh3_128_intdigest(
                msgspec.json.encode(content)
            )
    return rows


def _changed(before: Mapping[str, int], after: Mapping[str, int]) -> bool:
    """In the splits that it stays in or, if there is none, in its first form."""
    pairs = [(before[split], after[split]) for split in before.keys() & after.keys()]
    return any(old != new for old, new in pairs or [(next(iter(before.values())), next(iter(after.values())))])


def _split(forms: Mapping[str, int]) -> str:
    return next(reversed(list(forms)))


def _settings(release: Release) -> dict[str, Any]:
    manifest = release.manifest
    flat = {"source.revision": manifest.source.revision, "source.digest": manifest.source.digest}
    if manifest.tokenizer:
        flat |= {"tokenizer.revision": manifest.tokenizer.revision, "tokenizer.digest": manifest.tokenizer.digest}
    for key, value in manifest.settings.items():
        flat |= {f"{key}.{inner}": it for inner, it in value.items()} if isinstance(value, dict) else {key: value}
    return flat
