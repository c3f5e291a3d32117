"""A comparison as files: CSV, JSON, figures, and one page that holds it all."""

import re
from base64 import b64encode
from html import escape
from typing import Any

from bandweave.evaluation.comparison import Comparison
from bandweave.evaluation.tables import Table, as_json, bands_csv, detail_tables, scenes_csv, summary_table
from bandweave.report.figures import scene_figures
from bandweave.report.page import page

TABLE_FILES = ("report.html", "scenes.csv", "bands.csv", "results.json")
_CAPTIONS = {
    "zoom": "Enlarged, in false colour",
    "error-maps": "Error by pixel",
    "error-by-wavelength": "Error by wavelength",
    "spectra": "Spectra at points",
}


def comparison_files(comparison: Comparison, settings: dict[str, Any]) -> dict[str, bytes]:
    """Each file's content by name."""
    files: dict[str, bytes] = {}
    sections = []
    for number, exhibit in enumerate(comparison.exhibits, 1):
        figures = scene_figures(exhibit, [result for result in comparison.results if result.scene == exhibit.scene])
        stem = re.sub(r"[^\w-]+", "_", exhibit.scene)
        files |= {f"figures/{number:02d}-{stem}-{kind}.png": figure for kind, figure in figures.items()}
        pictures = "".join(
            f'<figure><figcaption>{caption}</figcaption><img alt="{caption}" '
            f'src="data:image/png;base64,{b64encode(figures[kind]).decode()}"></figure>'
            for kind, caption in _CAPTIONS.items()
            if kind in figures
        )
        sections.append(
            f"<details{' open' * (number == 1)}><summary>{escape(exhibit.scene)}</summary>{pictures}</details>"
        )
    protocol = " · ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items() if value is not None)
    tables = "".join(_table(table) for table in (summary_table(comparison), *detail_tables(comparison)))
    body = (
        f'<article><h1>Methods compared</h1><p class="muted">{escape(protocol)}</p>{tables}'
        f"<h2>Figures</h2>{''.join(sections)}</article>"
    )
    texts = (
        page("Methods compared", body),
        scenes_csv(comparison),
        bands_csv(comparison),
        as_json(comparison, settings),
    )
    return files | {name: text.encode(errors="replace") for name, text in zip(TABLE_FILES, texts, strict=True)}


def _table(table: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = row("th", table.headings) + "".join(row("td", cells) for cells in table.rows)
    return f'<h2>{escape(table.title)}</h2><div class="scroll"><table>{rows}</table></div>'
