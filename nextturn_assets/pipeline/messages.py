"""What passes between a build and its builder process."""

import msgspec

from nextturn_assets.engine.cache import Check
from nextturn_assets.engine.files import FileState
from nextturn_assets.settings import Project


class Order(msgspec.Struct):
    project: Project
    assets: list[str]
    adopt: dict[str, str]
    hashed: list[FileState]


class Progress(msgspec.Struct, tag=True):
    text: str


class Outcome(msgspec.Struct, tag=True):
    stage: str
    fingerprint: str = ""
    computed: bool = False
    error: str = ""
    checks: list[Check] = []
