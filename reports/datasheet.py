"""The files of a data sheet: its values as CSV, its table in Markdown and LaTeX, and its page."""

from pandas import DataFrame, MultiIndex

from immersiveflow.core import tables
from immersiveflow.core.digest import SHORT, digest
from immersiveflow.core.markup import html_templates, isolated
from reports import datasheet_contents as contents
from reports import datasheet_plots
from reports.datasheet_contents import (
    FILE_NAMES,
    FLOOR_DB,
    LABELS,
    PAGE,
    SECTIONS,
    DataSheets,
    Sheet,
    unit_of,
)


def _shown(sheet: Sheet, probe: str) -> str:
    """Return a value as the tables show it."""
    value = sheet.values.get(probe)
    if value is None:
        return "none"
    if unit_of(probe) == "dB" and value <= FLOOR_DB:
        return f"≤{FLOOR_DB:.0f}"
    if probe == "latency_ms" and not sheet.keeps_waveform:
        return f"≈{value:z.0f}"
    return f"{value:z.0f}" if unit_of(probe) == "Hz" else f"{value:z.1f}"


def _signature_id(found: DataSheets) -> str:
    return digest(found.signature)[:SHORT]


def _notes(found: DataSheets) -> list[str]:
    floor = f'Power ratios stop at {FLOOR_DB:.0f} dB. A probe is "none" if there was no sound to measure.'
    return [floor, *found.caveats] + [
        f"{isolated(system)} keeps too little of the waveform for an exact latency, so its envelope gave it."
        for system, sheet in found.sheets.items()
        if not sheet.keeps_waveform
    ]


def table(found: DataSheets) -> tables.Table:
    """Return the table of every probe, with a column for each system."""
    rows = [(section, probe) for section, probes in SECTIONS.items() for probe in probes]
    labels = [(section, f"{LABELS[probe]} ({unit_of(probe)})") for section, probe in rows]
    cells = {
        system: [tables.Number(_shown(sheet, probe)) for _, probe in rows]
        for system, sheet in found.sheets.items()
    }
    frame = DataFrame(cells, MultiIndex.from_tuples(labels, names=["Section", "Probe"]))
    missing = [f"{isolated(system)} was not measured." for system in found.problems]
    caption = f"Data sheets from the probe signal (signature {_signature_id(found)})."
    return tables.Table([frame], caption, notes=_notes(found) + missing)


def page(found: DataSheets) -> str:
    """Return the page, which is one file that needs no network."""
    return (
        html_templates("reports")
        .get_template(PAGE)
        .render(
            found=found,
            contents=contents,
            panel=datasheet_plots,
            plots=datasheet_plots.plots(list(found.sheets.values())),
            shown=_shown,
            notes=_notes(found),
            signature_id=_signature_id(found),
        )
    )


def documents(found: DataSheets) -> dict[str, str]:
    """Return the text of each file in `FILE_NAMES`."""
    overview = table(found)
    texts = tables.csv_text(found.to_frame()), tables.markdown(overview), tables.latex(overview), page(found)
    return dict(zip(FILE_NAMES, texts, strict=True))
