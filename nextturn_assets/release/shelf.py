"""Where a dataset's releases are kept, which is current, and how each came about."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from nextturn_assets.engine.files import point, write_json
from nextturn_assets.errors import NextturnError, unknown
from nextturn_assets.release.manifest import MANIFEST, Release


class Build(msgspec.Struct, frozen=True):
    """A successful build. `source` and `pins` are digests of settings, since a URL may hold a secret."""

    release: str
    source: str
    follow: str | None
    pins: str
    adopted: str | None
    revision: str
    content: str
    time: str = ""


@dataclass(frozen=True)
class Shelf:
    data_dir: Path
    dataset: str

    @property
    def folder(self) -> Path:
        return self.data_dir / "releases" / self.dataset

    @property
    def link(self) -> Path:
        return self.data_dir / "release" / self.dataset

    def history(self) -> list[Build]:
        try:
            return msgspec.json.decode((self.folder / "history.json").read_bytes(), type=list[Build])
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise NextturnError(f"releases/{self.dataset}/history.json is damaged ({error}). Move it away.") from None

    def ids(self) -> list[str]:
        """The kept releases, from the one that was current longest ago."""
        recency = {build.release: number for number, build in enumerate(self.history())}
        kept = [file.parent.name for file in self.folder.glob(f"[0-9a-f]*/{MANIFEST}")]
        return sorted(kept, key=lambda id: (recency.get(id, -1), id))

    def open(self, name: str | None = None) -> Release:
        """The current release, or one by its id, the start of its id, or its path."""
        if name is None:
            if not self.link.exists():
                raise NextturnError(f"There is no {self.dataset} release yet. Run `nextturn build {self.dataset}`.")
            return Release.at(self.link.resolve())
        matches = [name] if name in self.ids() else [id for id in self.ids() if id.startswith(name)]
        if len(matches) != 1 and not Path(name).is_dir():
            raise unknown(f"{self.dataset} release", name, self.ids())
        release = Release.at(self.folder / matches[0] if len(matches) == 1 else Path(name))
        if release.manifest.dataset != self.dataset:
            raise NextturnError(f"{name} is a {release.manifest.dataset} release, not a {self.dataset} one.")
        return release

    def is_current(self, build: Build) -> bool:
        return self._is_last(build) and self.link.resolve() == (self.folder / build.release).resolve()

    def switch(self, build: Build) -> None:
        point(self.link, self.folder / build.release)
        if not self._is_last(build):
            stamped = msgspec.structs.replace(build, time=datetime.now(UTC).isoformat(timespec="milliseconds"))
            write_json(self.folder / "history.json", [*self.history(), stamped])

    def remove(self, id: str) -> int:
        """Delete the files that a release's manifest lists, and return the bytes freed."""
        release, freed = Release.at(self.folder / id), 0
        for name in (*release.manifest.sha256, MANIFEST):
            with suppress(OSError):
                freed += (release.folder / name).stat().st_size
                (release.folder / name).unlink()
                for parent in Path(id, name).parents[:-1]:
                    (self.folder / parent).rmdir()
        return freed

    def _is_last(self, build: Build) -> bool:
        return any(msgspec.structs.replace(last, time="") == build for last in self.history()[-1:])
