"""Build hook that lets a bare `dagster asset materialize` find the definitions in a development install.

That command reads neither workspace.yaml nor pyproject.toml, only an option or a variable. A .pth file defaults the
variable, and only while the working directory is this checkout. Wheels do not get the file.
"""

import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINE = (
    "import os; os.path.isdir({root!r}) and os.path.samefile('.', {root!r}) and "
    "os.environ.setdefault('DAGSTER_CLI_ASSET_MATERIALIZE_MODULE_NAME', 'nextturn_assets.definitions')\n"
)


class EditableHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            self.scratch = tempfile.TemporaryDirectory()
            file = Path(self.scratch.name, "nextturn_checkout.pth")
            file.write_text(LINE.format(root=self.root), encoding="utf-8")
            build_data["force_include_editable"][str(file)] = file.name
