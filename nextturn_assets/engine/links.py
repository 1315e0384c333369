"""The links that say which result is current, in a folder that may have been copied by a tool that drops links."""

import os
import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path

from nextturn_assets.engine.files import replacing
from nextturn_assets.errors import NextturnError


def point(link: Path, target: Path, marker: str, is_spare: Callable[[Path], bool]) -> None:
    """Switch a relative symbolic link in one step.

    A folder in its place that holds a file called `marker` is a copy of an earlier target. It is deleted if
    `is_spare` finds that nothing would be lost, and otherwise moved aside.
    """
    with replacing(link) as temporary:
        # By name where that leads there, so that the link survives a move even if `target` lies behind another link.
        route = os.path.relpath(target, link.parent)
        if (link.parent / route).resolve() != target.resolve():
            route = os.path.relpath(target.resolve(), link.parent.resolve())
        temporary.symlink_to(route)
        if link.exists() and not link.is_symlink():
            _vacate(link, marker, is_spare)


def _vacate(place: Path, marker: str, is_spare: Callable[[Path], bool]) -> None:
    if (place / marker).is_file():
        if is_spare(place):
            shutil.rmtree(place)
        else:
            names = (place.with_name(f"{place.name}-copy-{number}") for number in count(1))
            place.rename(next(name for name in names if not name.exists()))
    # Zip tools store a link as an empty folder, or as a file that holds its route.
    elif place.is_dir() and not any(place.iterdir()):
        place.rmdir()
    elif not (place.is_file() and place.stat().st_size < 200 and place.read_bytes().startswith(b"../")):
        raise NextturnError(
            f"{place.parent.name}/{place.name} in the data folder is not a link that nextturn made. Move it away."
        )


def files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}


def reached_directly(path: Path, root: Path) -> bool:
    """Whether no link lies on the way from `root` to `path`."""
    return path.resolve() == root.resolve() / path.relative_to(root)
