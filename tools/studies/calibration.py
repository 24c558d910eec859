"""A calibration plot, as SVG: how often things happened, against the probability that they were given."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

Forecasts = Sequence[tuple[float, float]]

EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
COLOURS = ("#0072b2", "#000000", "#d55e00")
SIDE, MARGIN = 240, 55


def points(forecasts: Forecasts) -> list[tuple[float, float]]:
    """Each bin's mean probability, and the share of it that happened."""
    bins = defaultdict(list)
    for forecast in forecasts:
        bins[bisect(EDGES, forecast[0])].append(forecast)
    return sorted((fmean(p for p, _ in held), fmean(happened for _, happened in held)) for held in bins.values())


def panel(title: str, methods: Mapping[str, Forecasts]) -> Iterator[str]:
    middle = SIDE // 2
    yield f'<text x="{middle}" y="-12" text-anchor="middle" font-weight="bold">{title}</text>'
    yield f'<path d="M0 0V{SIDE}H{SIDE}V0ZM0 {SIDE}L{SIDE} 0" fill="none" stroke="#bbb"/>'
    for tick in (0, 0.5, 1):
        yield f'<text x="{tick * SIDE:g}" y="{SIDE + 16}" text-anchor="middle">{tick}</text>'
        yield f'<text x="-7" y="{(1 - tick) * SIDE + 4:g}" text-anchor="end">{tick}</text>'
    yield f'<text x="{middle}" y="{SIDE + 34}" text-anchor="middle">probability given</text>'
    yield f'<text transform="translate(-34 {middle}) rotate(-90)" text-anchor="middle">share that happened</text>'
    for row, ((name, forecasts), colour) in enumerate(zip(methods.items(), COLOURS, strict=True)):
        spots = [(round(p * SIDE), round((1 - share) * SIDE)) for p, share in points(forecasts)]
        # A method that only says yes or no has no curve between the two.
        if len(spots) > 2:
            yield f'<polyline points="{" ".join(f"{x},{y}" for x, y in spots)}" fill="none" stroke="{colour}"/>'
        yield from (f'<circle cx="{x}" cy="{y}" r="3.5" fill="{colour}"/>' for x, y in spots)
        yield f'<text x="10" y="{20 + 16 * row}" fill="{colour}">{name}</text>'


def plot(panels: Mapping[str, Mapping[str, Forecasts]]) -> str:
    width, height = len(panels) * (SIDE + MARGIN + 15), SIDE + 75
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
    ]
    for place, (title, methods) in enumerate(panels.items()):
        left = MARGIN + place * (SIDE + MARGIN + 15)
        lines += [f'<g transform="translate({left} 30)" font-size="12">', *panel(title, methods), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
