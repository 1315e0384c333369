"""The `nextturn` command. Each command imports what it needs when it runs, so that all start quickly."""

import gc
import os
import sys

import click

from nextturn_assets.cli import building, evaluating, releases
from nextturn_assets.errors import NextturnError, describe


@click.group(commands=[*building.COMMANDS, *releases.COMMANDS, *evaluating.COMMANDS])
@click.version_option(package_name="nextturn")
def nextturn() -> None:
    """Build, explain and evaluate datasets of what a person says next."""


def main() -> None:
    # Imports and bulk rows make many objects and little garbage.
    gc.set_threshold(200_000)
    status = 1
    try:
        nextturn()
    except SystemExit as done:
        status = int(done.code or 0)
    except NextturnError as error:
        click.echo(f"Error: {error}", err=True)
    except OSError as error:
        click.echo(f"Error: {describe(error)}", err=True)
    try:
        sys.stdout.flush()
    finally:
        # Taking Dagster's modules apart would add a tenth to a build.
        os._exit(status)
