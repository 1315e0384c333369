"""What differs between two releases of a dataset."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec
from xxhash import xxh3_128_intdigest

from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release

_STAMPS = ("source_name", "source_revision")


def diff(old: Release, new: Release) -> dict[str, Any]:
    before, after = _digests(old), _digests(new)
    common = sorted(before.keys() & after.keys())
    settings_before, settings_after = _settings(old), _settings(new)
    return {
        "old": old.id,
        "new": new.id,
        "added": sorted(after.keys() - before.keys()),
        "removed": sorted(before.keys() - after.keys()),
        "changed": [id for id in common if any(after[id].get(form, it) != it for form, it in before[id].items())],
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


def _digests(release: Release) -> dict[str, dict[str, int]]:
    """For each row's id, its digest in each form that it has. The last form is its most specific split."""
    rows: dict[str, dict[str, int]] = defaultdict(dict)
    for split in release.manifest.splits:
        for row in rows_in(release.files(split)):
            digest = xxh3_128_intdigest(msgspec.json.encode([row[key] for key in row if key not in _STAMPS]))
            forms = rows[row["conversation_id"] if "conversation_id" in row else row["extra_info"]["user_id_hash"]]
            if split in ("source_examples", "fewshot_demonstrations"):
                forms["plain"] = digest
            forms[split] = digest
    return rows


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
