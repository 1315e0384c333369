"""The command that looks for leaks."""

from typing import TYPE_CHECKING

from nextturn_assets.cli.options import (
    Call,
    aligned,
    command,
    dataset_argument,
    release_option,
)

if TYPE_CHECKING:
    pass


@command()
@dataset_argument
@release_option
def audit(call: Call, dataset: str, release: str | None) -> None:
    """Find overlap between evaluation answers and what is trained on or shown with them."""
    from nextturn_assets.evaluation.audit import LEAKS, audit

    table, report = audit(call.release(dataset, release))
    findings = table.to_pylist()
    report["findings"] = leaks = [finding for finding in findings if finding["kind"] in LEAKS]
    report["shared_rows"] = findings[len(leaks) :]
    lines = [f"{report['answers_with_overlap']:,} of {report['answers']:,} answers overlap other text."]
    lines += aligned([(count, name) for name, count in (report["by_place"] | report["shared"]).items()], "  ")
    if worst := sorted(leaks, key=lambda finding: -finding["shared_runs"])[:10]:
        lines += [
            "The longest; --json lists all:",
            *aligned([table.column_names, *(list(it.values()) for it in worst)], "  "),
        ]
    call.report(report, lines)


COMMANDS = (audit,)
