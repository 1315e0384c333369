"""Bar charts as SVG, for the cards and the UI."""

from html import escape
from typing import Any

from nextturn_assets.engine.cache import Chart

_COLOURS = ("#3b6ea5", "#d98c21", "#4f9d69", "#a5537b")
_LABELS, _BARS, _BAR = 250, 300, 13


def histogram(name: str, title: str, series: dict[str, Any]) -> Chart:
    """Counts in up to a dozen bins of a round width."""
    import numpy as np

    longest = max(int(np.max(values, initial=0)) for values in series.values())
    width = next(step * 10**power for power in range(12) for step in (1, 2, 5) if longest < 12 * step * 10**power)
    labels = [f"{low:,}–{low + width - 1:,}" if width > 1 else str(low) for low in range(0, longest + 1, width)]
    counts = {key: np.bincount(values // width, minlength=len(labels)).tolist() for key, values in series.items()}
    return Chart(name, title, {key: dict(zip(labels, bins, strict=True)) for key, bins in counts.items()})


def svg(chart: Chart) -> str:
    labels = list(dict.fromkeys(label for counts in chart.series.values() for label in counts))
    most = max((count for counts in chart.series.values() for count in counts.values()), default=0) or 1
    shapes, y = [f'<text x="10" y="20" font-size="14" font-weight="bold">{escape(chart.title)}</text>'], 32
    if len(chart.series) > 1:
        for number, name in enumerate(chart.series):
            shapes.append(f'<text x="{10 + 150 * number}" y="42" fill="{_COLOURS[number]}">■ {escape(name)}</text>')
        y = 54
    for label in labels:
        shapes.append(f'<text x="{_LABELS - 8}" y="{y + 10}" text-anchor="end">{escape(label)}</text>')
        for colour, counts in zip(_COLOURS, chart.series.values(), strict=False):
            count = counts.get(label, 0)
            length = round(_BARS * count / most)
            shapes.append(f'<rect x="{_LABELS}" y="{y}" width="{length}" height="{_BAR - 1}" fill="{colour}"/>')
            shapes.append(f'<text x="{_LABELS + length + 4}" y="{y + 10}">{count:,}</text>')
            y += _BAR
        y += 5
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LABELS + _BARS + 80}" height="{y + 5}" '
        'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(shapes)}</svg>\n"
    )
