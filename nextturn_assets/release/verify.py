"""Checks any copy of a release against its manifest and its card."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

from nextturn_assets.engine.files import sha256_of
from nextturn_assets.engine.promises import Check, promise, refute
from nextturn_assets.errors import NextturnError
from nextturn_assets.release.card import licence_notice
from nextturn_assets.release.manifest import RAW, Release


@promise("Every file is as the manifest says, and no other shard lies among them.")
def checksums(release: Release) -> None:
    folder, manifest = release.folder, release.manifest
    # A published copy has no raw/.
    listed = [name for name in manifest.sha256 if not name.startswith(RAW) or (folder / RAW).exists()]
    refute((name for name in listed if not (folder / name).is_file()), "missing files")
    refute((name for name in listed if sha256_of(folder / name) != manifest.sha256[name]), "altered files")
    shards = {file.relative_to(folder).as_posix() for file in folder.glob("*/*.parquet")}
    refute(sorted(shards - manifest.sha256.keys()), "shards that the manifest does not list")
    rows = {name: sum(pq.read_metadata(file).num_rows for file in release.files(name)) for name in manifest.splits}
    refute((name for name, split in manifest.splits.items() if rows[name] != split.rows), "splits of another size")


def run_all_checks(release: Release, check_promises: Callable[[Release], list[Check]]) -> list[Check]:
    checks = [checksums.check(release), licence_notice.check(release)]
    try:
        return checks + check_promises(release)
    except (OSError, KeyError, ValueError, pa.ArrowException, NextturnError) as error:
        return [*checks, Check("readable", False, f"the promises cannot be checked: {error}")]
