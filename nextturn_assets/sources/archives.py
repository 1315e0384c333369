"""Source files as streams of bytes, whether plain, compressed or inside a zip. Nothing is ever extracted."""

import bz2
import lzma
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from isal import igzip, isal_zlib

from nextturn_assets.errors import NextturnError
from nextturn_assets.sources.names import is_data

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_EXPANSION = 200
EXPANSION_FREE_BYTES = 256 << 20

_OPENERS: dict[str, Callable[[Any], Any]] = {
    ".gz": igzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    # Pushshift dumps are written with a 2 GB window, which decoders refuse unless told.
    ".zst": lambda file: zstd.open(file, options={zstd.DecompressionParameter.window_log_max: 31}),
}
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zstd.ZstdError,
    isal_zlib.error,
    RuntimeError,
)


@dataclass(frozen=True)
class SourceFile:
    name: str
    path: Path
    member: str | None = None

    @property
    def compression(self) -> str | None:
        suffix = PurePosixPath(self.name).suffix.lower()
        return suffix if suffix in _OPENERS else None

    @property
    def inner_name(self) -> PurePosixPath:
        return PurePosixPath(self.name.lower().removesuffix(self.compression or ""))

    @property
    def packed(self) -> bool:
        return bool(self.member or self.compression)

    @contextmanager
    def open(self) -> Iterator[Callable[[int], bytes]]:
        """A function that reads up to so many more bytes, and refuses damage and excessive expansion."""
        allowed = _allowed_bytes(self.path)
        with ExitStack() as stack:
            with _explained(self.name):
                stream: Any = stack.enter_context(self.path.open("rb"))
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self.member))
                    if archive.getinfo(self.member).compress_type == zipfile.ZIP_DEFLATED:
                        # zipfile has no way to choose its inflater, and ISA-L's is over twice as fast.
                        stream._decompressor = isal_zlib.decompressobj(-15)
                if self.compression:
                    stream = stack.enter_context(_OPENERS[self.compression](stream))

            def read(size: int) -> bytes:
                nonlocal allowed
                with _explained(self.name):
                    data: bytes = stream.read(size)
                allowed -= len(data)
                if allowed < 0:
                    raise too_expansive(self.name)
                return data

            yield read

    def blocks(self) -> Iterator[bytes]:
        with self.open() as read:
            yield from iter(lambda: read(1 << 22), b"")

    def line_at(self, offset: int) -> int:
        """For error messages only: it reads the file again up to there."""
        line = 1
        for block in self.blocks():
            line += block.count(b"\n", 0, offset)
            if (offset := offset - len(block)) <= 0:
                break
        return line


def unpack(files: Iterable[tuple[str, Path]]) -> list[SourceFile]:
    """The files, with each zip replaced by its data members."""
    found = []
    for name, path in files:
        if not name.lower().endswith(".zip"):
            found.append(SourceFile(name, path))
            continue
        with _explained(name), zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if is_data(member.filename) and not member.is_dir()]
        check_expansion(name, path, sum(member.file_size for member in members))
        if not members:
            raise NextturnError(f"{name} holds no CSV, JSON or Parquet file.")
        found += [SourceFile(f"{name}/{member}", path, member) for member in sorted(m.filename for m in members)]
    return found


def check_expansion(name: str, path: Path, expanded: int) -> None:
    if expanded > _allowed_bytes(path):
        raise too_expansive(name)


def too_expansive(name: str) -> NextturnError:
    return NextturnError(
        f"{name} expands to more than {MAX_EXPANSION} times its size, which is the limit. "
        "If it is sound, unpack it and name the result as the source."
    )


def _allowed_bytes(path: Path) -> int:
    return max(EXPANSION_FREE_BYTES, MAX_EXPANSION * path.stat().st_size)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise NextturnError(f"{name} is damaged, cut off or unreadable ({cause}). Get a whole copy of it.") from None
