"""The command that starts a project."""

import click

from nextturn_assets.cli.options import Call, command, nearby
from nextturn_assets.errors import NextturnError


@command(reports=False)
@click.option("--sample", is_flag=True, help="Point it at the invented sample.")
def init(call: Call, sample: bool) -> None:
    """Write a commented nextturn.toml."""
    from nextturn_assets.project.project import sample_settings
    from nextturn_assets.project.settings import settings_file, settings_of
    from nextturn_assets.project.template import settings_text

    file = settings_file(call.config, must_exist=False)
    text = settings_text(settings_of({}, (sample_settings() if sample else {}) | call.overrides))
    if file.exists():
        raise NextturnError(f"{nearby(file)} exists. Edit it, or remove it first.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {nearby(file)}. Next: nextturn build")


COMMANDS = (init,)
