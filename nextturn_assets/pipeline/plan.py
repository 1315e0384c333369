"""Fingerprints: what each stage would be computed from, and so whether its cached result still holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextturn_assets.engine.cache import Cache, Entry
from nextturn_assets.engine.code import code_digest, library_version
from nextturn_assets.engine.files import FileState, digest_of, signature
from nextturn_assets.errors import NextturnError
from nextturn_assets.pipeline.graph import Stage, source_of, with_upstream
from nextturn_assets.release.shelf import Build, Shelf
from nextturn_assets.settings import Project


@dataclass(frozen=True)
class Status:
    stage: Stage
    state: str
    """`fresh`; `cached` (computed before, but not current); `stale`; or `missing` (never built)."""
    reason: str = ""
    entry: Entry | None = None


def own_recipe(project: Project, stage: Stage) -> dict[str, str]:
    """The part of a fingerprint that is known without looking at any data."""
    settings = project.of(stage.dataset)
    return {
        "code": digest_of([stage.function, code_digest(stage.module)]),
        **{f"library {name}": library_version(name) for name in stage.libraries},
        **{f"setting {stage.dataset}.{key}": digest_of(getattr(settings, key)) for key in stage.settings},
    }


class Plan:
    def __init__(
        self, project: Project, adopt: Mapping[str, str] | None = None, hashed: Iterable[FileState] = ()
    ) -> None:
        """`adopt` gives, by dataset, a revision to use in place of the one in the settings.

        `hashed` holds files that another plan has already read.
        """
        self.hashed = list(hashed)
        self.project, self.adopt = project, dict(adopt or {})
        self.cache = Cache(project.data_dir)
        self.entries: dict[str, Entry] = {}
        self._local: dict[str, dict[str, FileState] | None] = {}

    def shelf(self, dataset: str) -> Shelf:
        return Shelf(self.cache.data_dir, dataset)

    def pins(self, dataset: str) -> str:
        settings = self.project.of(dataset)
        return digest_of([settings.source, getattr(settings, "tokenizer", None)])

    def adopted(self, dataset: str) -> str | None:
        """The revision that an earlier build moved this source to, while the source and `follow` stay the same."""
        settings = self.project.of(dataset)
        same = (digest_of(settings.source), settings.follow)
        earlier = (
            build.adopted for build in self.shelf(dataset).history()[::-1] if (build.source, build.follow) == same
        )
        return self.adopt.get(dataset) or next(earlier, None)

    def local_files(self, stage: Stage) -> dict[str, FileState] | None:
        if stage.local and stage.name not in self._local:
            entries = filter(None, map(Entry.at, self.cache.folders(stage.name)))
            known = (*self.hashed, *(file for entry in entries for file in entry.record.outside.values()))
            digests = {file.signature: file.digest for file in known}

            def state(path: Path) -> FileState:
                seen = signature(path)
                return FileState(str(path), digests[seen], seen) if seen in digests else FileState.of(path, str(path))

            states = {name: state(path) for name, path in (stage.local(self.project) or {}).items()}
            self._local[stage.name] = states or None
            self.hashed += states.values()
        return self._local.get(stage.name)

    def arguments(self, stage: Stage) -> dict[str, Any]:
        arguments = {key: getattr(self.project.of(stage.dataset), key) for key in stage.settings}
        if stage.local:
            arguments["local"] = self.local_files(stage)
        if stage.is_source:
            arguments["adopted"] = self.adopted(stage.dataset)
        return arguments

    def inputs(self, stage: Stage) -> dict[str, Entry]:
        names = [before.name for before in with_upstream(stage.inputs)] if stage.is_release else stage.inputs
        return {name: self.entries[name] for name in names if name in self.entries}

    def recipe(self, stage: Stage) -> dict[str, str]:
        recipe = own_recipe(self.project, stage)
        if files := self.local_files(stage):
            recipe["local files"] = digest_of({name: (file.path, file.digest) for name, file in files.items()})
        if stage.is_source:
            recipe["revision"] = self.adopted(stage.dataset) or ""
        for name, entry in self.inputs(stage).items():
            # A digest leaves out the ledger, which a release reports.
            recipe[f"input {name}"] = entry.fingerprint if stage.is_release else entry.record.digest
        return recipe

    def folder(self, stage: Stage) -> Path:
        return self.cache.folder(stage.name, digest_of(self.recipe(stage)))

    def cached(self, stage: Stage) -> Entry | None:
        entry = Entry.at(self.folder(stage))
        if entry and entry.intact():
            self.entries[stage.name] = entry
        return self.entries.get(stage.name)

    def build_of(self, release: Stage) -> Build:
        source, settings = self.entries[source_of(release.dataset).name].record, self.project.of(release.dataset)
        return Build(
            release=self.entries[release.name].record.notes["release"],
            source=digest_of(settings.source),
            follow=settings.follow,
            pins=self.pins(release.dataset),
            adopted=self.adopted(release.dataset),
            revision=source.notes["revision"],
            content=source.digest,
        )

    def statuses(self, stages: Iterable[Stage]) -> list[Status]:
        return [self._status(stage) for stage in stages]

    def _status(self, stage: Stage) -> Status:
        current = self.cache.current(stage.name)
        unbuilt = "stale" if current else "missing"
        try:
            if not any(self.cache.folders(stage.name)):
                # Looked for but not read: there is nothing to compare the files with.
                if stage.local:
                    stage.local(self.project)
                return Status(stage, "missing", "never built")
            recipe = self.recipe(stage)
        except NextturnError as error:
            return Status(stage, unbuilt, str(error))
        waiting = [name for name in stage.inputs if name not in self.entries]
        if not waiting and (entry := self.cached(stage)):
            released = not stage.is_release or self.shelf(stage.dataset).is_current(self.build_of(stage))
            if released and current and current.fingerprint == entry.fingerprint:
                return Status(stage, "fresh", entry=entry)
            return Status(stage, "cached", "computed before; a build only makes it current", entry)
        if not current:
            return Status(stage, unbuilt, "never built")
        reasons = [f"{part} changed" for part, value in recipe.items() if current.record.recipe.get(part) != value]
        reasons += [f"waits for {', '.join(waiting)}"] if waiting else []
        return Status(stage, unbuilt, "; ".join(reasons) or "a file of its result is missing or altered")
