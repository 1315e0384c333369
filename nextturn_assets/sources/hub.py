"""Files on the Hugging Face Hub."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from huggingface_hub import HfApi, errors, hf_hub_download, snapshot_download

from nextturn_assets.errors import NextturnError, PassingFault
from nextturn_assets.sources.retries import is_busy, retrying

Result = TypeVar("Result")


def call(what: str, request: Callable[[], Result]) -> Result:
    """Make a Hub request, again after a passing fault, and explain a lasting one."""
    try:
        return retrying(_passing)(request)
    except Exception as error:
        if (reason := _explain(error)) is None:
            raise
        raise (PassingFault if _passing(error) else NextturnError)(f"{what}: {reason}") from None


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error else []


def _from_transport(error: BaseException) -> bool:
    # By name, so as not to depend on which HTTP library the client uses.
    return any(kind.__name__ == "TransportError" for kind in type(error).__mro__)


def _passing(error: BaseException) -> bool:
    """The client itself retries a file's first request and a cut download, but not API calls or a download's 5xx."""
    for cause in _causes(error):
        if isinstance(cause, errors.HfHubHTTPError):
            return is_busy(cause.response.status_code) and cause.response.request.method != "HEAD"
        if _from_transport(cause):
            return type(cause).__name__ != "ConnectError"
    return False


def _explain(error: BaseException) -> str | None:
    for cause in _causes(error):
        if isinstance(cause, errors.GatedRepoError):
            return "the repository is gated. Accept its terms on the Hub, then run `hf auth login`."
        if isinstance(cause, errors.RepositoryNotFoundError):
            return "there is no such repository, or it is private. Check the name, or run `hf auth login`."
        if isinstance(cause, errors.RevisionNotFoundError):
            return "the repository has no such revision. Check the pin and `follow`."
        if isinstance(cause, errors.RemoteEntryNotFoundError):
            return "the repository has no such file at that revision."
        if isinstance(cause, errors.HFValidationError):
            return "that is not a valid Hub id."
        if isinstance(cause, errors.HfHubHTTPError):
            status = cause.response.status_code
            remedy = "Check your rights, or run `hf auth login`." if status in (401, 403) else "Try again later."
            return f"the Hub answered HTTP {status}. {remedy}"
    unreachable = errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled
    if isinstance(error, unreachable) or _from_transport(error):
        return "the Hub cannot be reached. Check the network connection and HF_HUB_OFFLINE."
    return None


def head_of(repo: str, branch: str) -> str:
    info = call(f"Cannot look up {repo}@{branch}", lambda: HfApi().dataset_info(repo, revision=branch, timeout=20))
    return str(info.sha)


def fetch(repo: str, kind: str, revision: str | None, wanted: str | Sequence[str]) -> Path:
    """Download one file by name, or all that match some patterns. Returns the folder named for the commit."""
    what = f"Cannot download {repo}@{revision or 'main'}"
    options: dict[str, Any] = {"repo_type": kind, "revision": revision}
    if isinstance(wanted, str):
        file = Path(call(f"{what}/{wanted}", lambda: hf_hub_download(repo, wanted, **options)))
        return file.parents[wanted.count("/")]
    # A model's subfolders may hold weights whose names fit a tokenizer's patterns.
    options |= {"allow_patterns": list(wanted), "ignore_patterns": "*/*" if kind == "model" else None}
    return Path(cast(str, call(what, lambda: snapshot_download(repo, **options))))


def repair(repo: str, kind: str, snapshot: Path, name: str) -> None:
    """Download a cached file again if it no longer has the checksum that its blob is named for."""
    path = snapshot / name
    expected = path.readlink().name if path.is_symlink() else ""
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", expected):
        return
    checksum = hashlib.sha256() if len(expected) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        if hashlib.file_digest(file, lambda: checksum).hexdigest() != expected:
            call(
                f"The cached copy of {repo}/{name} is damaged, and it cannot be downloaded again",
                lambda: hf_hub_download(repo, name, repo_type=kind, revision=snapshot.name, force_download=True),
            )
