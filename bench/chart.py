"""A suite's ratios as a bar chart in SVG."""

import math
from html import escape
from typing import Any

# In pixels.
WIDTH, LABELS_WIDTH, RIGHT_MARGIN = 680, 150, 50
TOP, ROW_HEIGHT, BAR_HEIGHT, BOTTOM = 56, 22, 14, 28
FASTER, SLOWER, GRID, INK = "#2f7d5b", "#b5483a", "#d8dce0", "#24292f"


def _text(x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-weight="{weight}">{escape(text)}</text>'


def draw(results: dict[str, Any]) -> str:
    """Takes what `--json` wrote. Raises ValueError if that has no ratios."""
    ratios = {model["model"]: model["ratio"] for model in results["models"] if model.get("ratio")}
    if not ratios:
        raise ValueError("it has no ratios")
    largest = math.ceil(max(ratios.values()))
    scale, end = (WIDTH - LABELS_WIDTH - RIGHT_MARGIN) / largest, TOP + ROW_HEIGHT * len(ratios)
    title = f"The faster peer's time over Willow's. Geometric mean: {results['geometric_mean']:.2f}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{end + BOTTOM}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(12, 22, title, weight="bold"),
        _text(12, 40, f"{results['processor']}. Threads: {results['threads']}."),
    ]
    for tick in range(0, largest + 1, math.ceil(largest / 10)):
        x = LABELS_WIDTH + tick * scale
        parts.append(f'<path d="M{x:.1f} {TOP}V{end}" stroke="{INK if tick == 1 else GRID}"/>')
        parts.append(_text(x, end + 16, f"{tick}×", "middle"))
    for index, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y = TOP + index * ROW_HEIGHT + (ROW_HEIGHT - BAR_HEIGHT) / 2
        baseline = y + BAR_HEIGHT - 3
        parts += [
            _text(LABELS_WIDTH - 8, baseline, name, "end"),
            f'<rect x="{LABELS_WIDTH}" y="{y:.1f}" width="{ratio * scale:.1f}" height="{BAR_HEIGHT}" '
            f'fill="{FASTER if ratio >= 1 else SLOWER}"/>',
            _text(LABELS_WIDTH + ratio * scale + 6, baseline, f"{ratio:.2f}"),
        ]
    return "\n".join([*parts, "</svg>"])
