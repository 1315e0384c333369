"""The audit as an asset, so that its findings show in the UI."""

from nextturn_assets.engine.cache import Chart
from nextturn_assets.engine.work import Published, Work
from nextturn_assets.evaluation.audit import audit
from nextturn_assets.release.manifest import MANIFEST, Release


def run(work: Work) -> None:
    (entry,) = work.inputs.values()
    findings, summary = audit(Release.at((entry.folder / entry.record.outside[MANIFEST].path).parent))
    work.save(rows=Published(findings))
    work.record.notes |= summary | summary["shared"]
    work.record.charts = [Chart("overlap", "Answers that overlap, by place", {"answers": summary["by_place"]})]
