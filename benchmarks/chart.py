"""Draws docs/performance.svg from the first table of docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
LEFT, PER_UNIT, ROW = 130, 50, 26


def ratios() -> dict[str, float]:
    table = (DOCS / "performance.md").read_text().split("\n| Workload", 1)[1].split("\n\n", 1)[0]
    rows = re.findall(r"^\| `([\w-]+)`[^|]*\|[^|]*\|[^|]*\| ([\d.]+) \|", table, re.MULTILINE)
    return {name: float(ratio) for name, ratio in rows}


def chart(bars: dict[str, float]) -> str:
    width, height = LEFT + round(PER_UNIT * max(bars.values())) + 60, ROW * (len(bars) + 1) + 10
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for row, (name, ratio) in enumerate(bars.items()):
        top, length = 8 + ROW * row, round(PER_UNIT * ratio)
        shapes += [
            f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="18" fill="#3b74b5"/>',
            f'<text x="{LEFT + length + 6}" y="{top + 14}">{ratio:.1f}x</text>',
        ]
    shapes += [
        f'<path d="M{LEFT + PER_UNIT} 2V{height - ROW}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{LEFT + PER_UNIT}" y="{height - 10}" text-anchor="middle">the fastest peer</text>',
    ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="13">', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "performance.svg").write_text(chart(ratios()))
