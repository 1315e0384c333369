"""What the UI shows of a materialized asset."""

from base64 import b64encode
from typing import Any

import dagster as dg

from nextturn_assets.engine.cache import Chart, Entry
from nextturn_assets.pipeline.graph import Stage
from nextturn_assets.release.charts import svg

FINGERPRINT = "fingerprint"


def metadata_of(stage: Stage, entry: Entry, computed: bool) -> dict[str, Any]:
    record = entry.record
    metadata: dict[str, Any] = {
        "dagster/row_count": record.rows,
        "in data folder": f"release/{stage.dataset}" if stage.is_release else f"assets/{stage.name}",
        "computed": computed,
        "seconds": float(record.seconds),
        FINGERPRINT: entry.fingerprint,
        **{name: value for name, value in record.notes.items() if isinstance(value, str | int)},
    }
    if record.columns:
        metadata["dagster/column_schema"] = dg.TableSchema(
            [dg.TableColumn(*column) for column in record.columns.items()]
        )
    if record.preview:
        # A table's cells are shown as text, where Markdown would load a message's images and links.
        # Rows stand side by side, since long texts in many columns would not fit.
        lines = (
            {"column": column, **{f"row {number}": row[column] for number, row in enumerate(record.preview, 1)}}
            for column in record.preview[0]
        )
        metadata["preview"] = dg.MetadataValue.table([dg.TableRecord(dict(line)) for line in lines])
    charts = record.charts
    if record.rejected:
        metadata["dropped"] = dg.MetadataValue.json(record.rejected)
        charts = [Chart("dropped_by_reason", "Rows dropped, by reason", {"rows": record.rejected}), *charts]
    for chart in charts:
        picture = b64encode(svg(chart).encode()).decode()
        metadata[chart.name.replace("_", " ")] = dg.MetadataValue.md(
            f"![{chart.title}](data:image/svg+xml;base64,{picture})"
        )
    return metadata
