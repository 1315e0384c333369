"""Checks any copy of a release against its manifest and its card."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from nextturn_assets.engine.cache import Check
from nextturn_assets.engine.files import sha256_of
from nextturn_assets.engine.promises import Promise, refute, run_checks
from nextturn_assets.errors import NextturnError
from nextturn_assets.recipes.chiron import release as chiron
from nextturn_assets.recipes.followups import release as followups
from nextturn_assets.release import card
from nextturn_assets.release.manifest import LICENCE_NOTICE, RAW, Release

CHECKSUMS = Promise("checksums", "Every file is as the manifest says, and no other shard lies among them.")


@dataclass(frozen=True)
class _Files:
    release: Release

    def checksums(self) -> None:
        folder, manifest = self.release.folder, self.release.manifest
        # A published copy has no raw/.
        listed = [name for name in manifest.sha256 if not name.startswith(RAW) or (folder / RAW).exists()]
        refute((name for name in listed if not (folder / name).is_file()), "missing files")
        refute((name for name in listed if sha256_of(folder / name) != manifest.sha256[name]), "altered files")
        shards = {file.relative_to(folder).as_posix() for file in folder.glob("*/*.parquet")}
        refute(sorted(shards - manifest.sha256.keys()), "shards that the manifest does not list")
        rows = {
            name: sum(pq.read_metadata(file).num_rows for file in self.release.files(name)) for name in manifest.splits
        }
        refute((name for name, split in manifest.splits.items() if rows[name] != split.rows), "splits of another size")

    def licence_notice(self) -> None:
        file = self.release.folder / card.CARD
        card.check_notice(self.release.manifest, file.read_text("utf-8", "replace") if file.is_file() else "")


def verify(release: Release) -> list[Check]:
    checks = run_checks([CHECKSUMS, LICENCE_NOTICE], _Files(release))
    try:
        return checks + (followups.check if release.manifest.dataset == "followups" else chiron.check)(release)
    except (OSError, KeyError, ValueError, pa.ArrowException, NextturnError) as error:
        return [*checks, Check("readable", False, f"the promises cannot be checked: {error}")]
