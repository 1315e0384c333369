"""The first stage of any dataset: have the source's files at hand, and note where they came from."""

import contextlib
import sys
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from platformdirs import user_cache_path

from nextturn_assets.engine.cache import Cache, Entry
from nextturn_assets.engine.files import FileState
from nextturn_assets.engine.stage import Stage
from nextturn_assets.engine.tables import listing
from nextturn_assets.engine.work import Work
from nextturn_assets.errors import NextturnError, needs_extra
from nextturn_assets.sources.archives import SourceFile, unpack
from nextturn_assets.sources.location import HubPath, files_at, hub_path, local_source, public_name, url_of
from nextturn_assets.sources.names import DATA_SUFFIXES, is_data

if TYPE_CHECKING:
    from nextturn_assets.sources.settings import SourceSettings


def source_stage(name: str, sample: Path | None = None) -> Stage:
    """A recipe's first stage. `sample` is what `source = "sample"` stands for."""

    def files(settings: "SourceSettings", cache: Cache) -> dict[str, Path] | None:
        return local_source(settings.source, sample, cache)

    return Stage(name, _fetch, "a file of the source", inputs=(), kind="source", local=files)


def _fetch(work: Work, *, source: str, local: dict[str, FileState] | None, adopted: str | None) -> None:
    revision, files = "local", {name: Path(state.path) for name, state in (local or {}).items()}
    if place := hub_path(source):
        revision, files = _from_hub(place, adopted)
    elif url := url_of(source):
        from nextturn_assets.sources import web

        file = web.fetch(url, adopted)
        revision, files = file.name, {PurePosixPath(unquote(urlsplit(url).path)).name.strip(".") or "download": file}
    elif source.startswith("convokit://"):
        revision, files = "unversioned", _from_convokit(source.removeprefix("convokit://"))
    elif local is None:
        raise NextturnError("A source's address must start with hf://, convokit://, http:// or https://.")
    if not files:
        raise NextturnError(f"The source {public_name(source)} holds no CSV, JSON or Parquet file.")
    for name, path in files.items():
        work.track_outside(name, path, local[name] if local else None)
    work.save(rows=listing(files))
    work.record.notes |= {"name": public_name(source), "revision": revision}


def source_files(entry: Entry) -> list[SourceFile]:
    return unpack(entry.outside.items())


def _from_hub(place: HubPath, adopted: str | None) -> tuple[str, dict[str, Path]]:
    from nextturn_assets.sources import hub

    wanted: str | list[str] = place.path
    if set(place.path) & set("*?["):
        wanted = [place.path.replace("**/", "*")]
    elif not is_data(place.path):
        wanted = [f"{place.path}/*{suffix}".lstrip("/") for suffix in DATA_SUFFIXES]
    snapshot = hub.fetch(place.repo, "dataset", adopted or place.revision, wanted)
    files = {Path(wanted).name: snapshot / wanted} if isinstance(wanted, str) else files_at(snapshot / place.path)
    for path in files.values():
        hub.repair(place.repo, "dataset", snapshot, path.relative_to(snapshot).as_posix())
    return snapshot.name, files


def _from_convokit(name: str) -> dict[str, Path]:
    try:
        import convokit
    except ImportError:
        raise needs_extra(f"The corpus {name}", "convokit") from None
    if name.startswith(".") or "/" in name:
        raise NextturnError(f"{name!r} is not the name of a ConvoKit corpus.")
    folder = user_cache_path("nextturn") / "convokit" / name
    finished = folder / ".downloaded"
    # ConvoKit goes online on every call, and does not mark a download that was cut short.
    if not finished.exists():
        try:
            with contextlib.redirect_stdout(sys.stderr):
                convokit.download(name, verbose=False, data_dir=str(folder))
        except KeyError:
            raise NextturnError(f"ConvoKit has no corpus called {name!r}.") from None
        except Exception as error:
            raise NextturnError(
                f"ConvoKit could not download {name} ({type(error).__name__}). Check the network."
            ) from None
        finished.touch()
    return {name: path for name, path in files_at(folder).items() if path.suffix != ".zip"}
