#!/usr/bin/env python3
"""Draws docs/speed.svg from the tables of docs/performance.md: a dot for each program, and a bar at their mean."""

import math
from pathlib import Path
from statistics import geometric_mean

DOCS = Path(__file__).resolve().parents[1] / "docs"

# The label of each row, and the table and column that it shows.
ROWS = (
    ("compiling, beside MLIR", "whole process", "speed"),
    ("compiling models, beside IREE", "models", "IREE's compile time"),
    ("kernels, beside PoCL", "kernels on `cpu`", "PoCL"),
    ("shaders, beside lavapipe", "shaders on `cpu`", "lavapipe"),
    ("host code on one thread, beside LLVM -O3", "host code", "on one thread"),
    ("models, beside IREE", "models", "IREE"),
    ("models, beside onnxruntime", "models", "onnxruntime"),
)
TICKS = (0.3, 1, 3, 10, 30, 100, 300)
LEFT, RIGHT, WIDTH, ROW_HEIGHT = 300, 720, 790, 30


def ratios(page: str, title: str, column: str) -> list[float]:
    table = next(part for part in page.split("\n\n") if part.startswith(f"| {title}"))
    header, _, *rows, _mean = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    return [float(cell) for row in rows if (cell := row[header.index(column)])]


def x_of(ratio: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0]), 1)


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    bottom = ROW_HEIGHT * len(ROWS) + 10
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in TICKS:
        shapes += [
            f'<path d="M{x_of(tick)} 10V{bottom}" stroke="{"#444" if tick == 1 else "#ddd"}"/>',
            f'<text x="{x_of(tick)}" y="{bottom + 18}" text-anchor="middle">{tick}×</text>',
        ]
    for index, (label, title, column) in enumerate(ROWS):
        values, y = ratios(page, title, column), 25 + ROW_HEIGHT * index
        mean = geometric_mean(values)
        shapes += [
            f'<text x="10" y="{y + 5}">{label}</text>',
            *(f'<circle cx="{x_of(value)}" cy="{y}" r="4" fill="#0969da" opacity=".35"/>' for value in values),
            f'<path d="M{x_of(mean)} {y - 11}v22" stroke="#cf222e" stroke-width="3"/>',
            f'<text x="{WIDTH - 10}" y="{y + 5}" text-anchor="end" font-weight="bold">{mean:.1f}×</text>',
        ]
    root = f'xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}"'
    lines = [f'<svg {root} font-family="sans-serif" font-size="13">', *shapes, "</svg>"]
    (DOCS / "speed.svg").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
