"""The command that looks for leaks."""

from nextturn_assets.cli.options import Call, aligned, command, dataset_argument, release_option


@command()
@dataset_argument
@release_option
def audit(call: Call, dataset: str, release: str | None) -> None:
    """Find overlap between evaluation answers and what is trained on or shown with them."""
    from nextturn_assets.evaluation.audit import LEAKS, audit
    from nextturn_assets.recipes.registry import recipe_named

    opened = call.release(dataset, release)
    table, summary = audit(opened, recipe_named(opened.manifest.dataset).audit(opened))
    leaks, alike = ([row for row in table.to_pylist() if (row["kind"] in LEAKS) == leak] for leak in (True, False))
    places = [(name, count, summary["runs_by_place"][name]) for name, count in summary["by_place"].items()]
    lines = [
        f"{summary['answers_with_overlap']:,} of {summary['answers']:,} answers overlap other text.",
        *aligned([("place", "answers", "by a run of 13 words"), *places], "  "),
        *aligned([(count, name) for name, count in summary["shared"].items()], "  "),
    ]
    if worst := sorted(leaks, key=lambda finding: -finding["shared_runs"])[:10]:
        lines += [
            "The longest; --json lists all:",
            *aligned([table.column_names, *(list(it.values()) for it in worst)], "  "),
        ]
    call.report({**summary, "findings": leaks, "shared_rows": alike}, lines)


COMMANDS = (audit,)
