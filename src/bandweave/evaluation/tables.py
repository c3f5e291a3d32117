"""A comparison's figures as tables, CSV and JSON."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from bandweave.evaluation.comparison import Comparison, Result

_COLUMNS = {
    "psnr": ("PSNR dB", "{:.2f}"),
    "ssim": ("SSIM", "{:.4f}"),
    "angle": ("Angle °", "{:.2f}"),
    "corrected_angle": ("Corrected °", "{:.2f}"),
    "grid_energy": ("Grid dB", "{:.2f}"),
    "seconds": ("Seconds", "{:.3f}"),
    "parameters": ("Parameters", "{:,.0f}"),
    "gflops": ("GFLOPs", "{:,.1f}"),
}


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def by_method(comparison: Comparison) -> dict[str, list[Result]]:
    grouped: dict[str, list[Result]] = {}
    for result in comparison.results:
        grouped.setdefault(result.method, []).append(result)
    return grouped


def means(results: Sequence[Result]) -> dict[str, float]:
    known = {name: [v for result in results if (v := getattr(result, name)) is not None] for name in _COLUMNS}
    return {name: float(np.mean(values)) for name, values in known.items() if values}


def summary_table(comparison: Comparison) -> Table:
    grouped = by_method(comparison)
    averages = {method: means(results) for method, results in grouped.items()}
    names = [name for name in _COLUMNS if any(name in average for average in averages.values())]
    headings = ["Method", *(_COLUMNS[name][0] for name in names)]
    rows = [[m, *(_COLUMNS[n][1].format(a[n]) if n in a else "" for n in names)] for m, a in averages.items()]
    if "psnr" in names and comparison.exhibits[0].sensor.band_names == ("R", "G", "B"):
        headings[2:2] = ["R dB", "G dB", "B dB"]
        for row, results in zip(rows, grouped.values(), strict=True):
            row[2:2] = [f"{value:.2f}" for value in np.mean([result.band_psnr for result in results], 0)]
    count = len(comparison.exhibits)
    return Table(f"Mean of {count} scenes" if count > 1 else comparison.exhibits[0].scene, headings, rows)


def detail_tables(comparison: Comparison) -> list[Table]:
    """By scene, and at each scene's points."""
    grouped = by_method(comparison)
    scenes = [exhibit.scene for exhibit in comparison.exhibits]

    def per_scene(title: str, *names: str) -> Table:
        def cell(result: Result) -> str:
            return " / ".join(_COLUMNS[n][1].format(v) for n in names if (v := getattr(result, n)) is not None)

        return Table(
            title, ["Scene", *grouped], [[s, *(cell(r[i]) for r in grouped.values())] for i, s in enumerate(scenes)]
        )

    if comparison.results[0].psnr is None:
        return [per_scene("Grid energy in dB", "grid_energy")]
    at_points = [
        [f"{exhibit.scene} {point}", *(f"{results[i].point_angles[p]:.2f}" for results in grouped.values())]
        for i, exhibit in enumerate(comparison.exhibits)
        for p, point in enumerate(exhibit.points)
    ]
    return [
        per_scene("PSNR in dB / SSIM", "psnr", "ssim"),
        per_scene("Spectral angle in degrees", "angle"),
        Table("Spectral angle at points, in degrees", ["Scene (row, column)", *grouped], at_points),
    ]


def scenes_csv(comparison: Comparison) -> str:
    rows = [[r.scene, r.method, *(getattr(r, name) for name in _COLUMNS)] for r in comparison.results]
    return _csv(["scene", "method", *_COLUMNS], rows)


def bands_csv(comparison: Comparison) -> str:
    wavelengths = {exhibit.scene: exhibit.sensor.wavelengths for exhibit in comparison.exhibits}
    rows = [
        [r.scene, r.method, band, None if (nm := wavelengths[r.scene]) is None else nm[band], *scores]
        for r in comparison.results
        for band, scores in enumerate(zip(r.band_psnr, r.band_ssim, r.band_error, strict=True))
    ]
    return _csv(["scene", "method", "band", "nm", "psnr", "ssim", "mean_absolute_error"], rows)


def as_json(comparison: Comparison, settings: dict[str, Any]) -> str:
    content = {
        "settings": settings,
        "means": {method: means(results) for method, results in by_method(comparison).items()},
        "points": {exhibit.scene: exhibit.points for exhibit in comparison.exhibits},
        "results": [asdict(result) for result in comparison.results],
    }
    return json.dumps(content, indent=1)


def _csv(headings: list[str], rows: list[list[Any]]) -> str:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run a name that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    text = io.StringIO()
    csv.writer(text).writerows([headings, *([inert(cell) for cell in row] for row in rows)])
    return text.getvalue()
