"""Draws saved results as an SVG bar chart, on standard output."""

import argparse
from html import escape
from pathlib import Path

from .results import Result, load

WIDTH, BAR_LEFT, BAR_WIDTH, ROW, GAP = 720, 210, 430, 18, 12
HOWDAH_COLOUR, OTHER_COLOUR = "#c2571a", "#9aa5b1"


def text(x: float, y: int, content: str, style: str = "") -> str:
    """A label in the row whose top is `y`."""
    return f'<text x="{x:.0f}" y="{y + 12}" {style}>{escape(content)}</text>'


def draw(results: dict[str, Result]) -> str:
    """One group of bars for each workload, scaled to its slowest entrant."""
    shapes = [text(GAP, GAP, "Wall time; shorter is faster. Each workload has its own scale.")]
    y = 2 * GAP + ROW
    for workload, result in results.items():
        shapes.append(text(GAP, y, workload, 'font-weight="bold"'))
        slowest = max(used.wall_seconds for used in result.usage.values())
        for name, used in result.usage.items():
            width = max(1, BAR_WIDTH * used.wall_seconds / slowest)
            colour = HOWDAH_COLOUR if name == "howdah" else OTHER_COLOUR
            shapes += [
                text(BAR_LEFT - 6, y, name, 'text-anchor="end"'),
                f'<rect x="{BAR_LEFT}" y="{y}" width="{width:.0f}" height="15" fill="{colour}"/>',
                text(BAR_LEFT + width + 6, y, f"{used.wall_seconds:.3g} s"),
            ]
            y += ROW
        y += GAP
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
        'font-family="sans-serif" font-size="12">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, background, *shapes, "</svg>"])


def main() -> None:
    """Prints the chart."""
    parser = argparse.ArgumentParser(prog="python3 -m bench.chart", description=__doc__)
    parser.add_argument("json", type=Path, help="a file that --json wrote")
    parser.add_argument("workloads", nargs="*", help="those to draw (default: all)")
    args = parser.parse_args()
    results = load(args.json)
    if missing := [name for name in args.workloads if name not in results]:
        parser.error(f"{args.json} has no result for {', '.join(missing)}")
    print(draw({name: results[name] for name in args.workloads or results}))


if __name__ == "__main__":
    main()
