"""Which metric catches which fault: ``python -m benchmarks.faults`` prints the table in docs/metrics.md."""

import typer

from baselines import controls
from benchmarks.cli import options
from benchmarks.registry.metrics import LIGHT_METRICS
from benchmarks.run import run
from benchmarks.settings import load_settings
from immersiveflow.core.cache import Cache
from immersiveflow.core.results import MEAN, Results
from reports.table1 import number, title

PERFECT = "control-reference"
#: How far from the reference's own value counts as caught. These are our choices, not hearing thresholds.
CAUGHT = {
    **{"visqol": 0.1, "energy_error_db": 1, "coherence_error": 0.05, "direction_error_deg": 2},
    **{"stability_error_deg": 1, "ild_error_db": 0.5, "iacc_error": 0.05, "downmix_snr_db": 60},
    "lfe_leak_percent": 1,
}


def fault_values(results: Results) -> dict[str, dict[str, tuple[float, bool]]]:
    """By control and quantity: the value of the scene or over the speakers, and whether it is caught."""
    cells = (cell for cell in (*results.summary, *results.overall) if cell.channel in ("all", MEAN))
    values = {(cell.system, cell.metric): cell.value for cell in cells if cell.value is not None}
    return {
        control: {
            name: (values[control, name], abs(values[control, name] - values[PERFECT, name]) >= step)
            for name, step in CAUGHT.items()
        }
        for control in results.controls
    }


def main(data: options.Data = None) -> None:
    """Score every control, and print the result as Markdown."""
    with Cache.default().scratch() as folder:
        results = run(
            load_settings(systems=controls.ALL, metrics=LIGHT_METRICS, data=data, out=folder)
        ).results
    titles = {quantity.name: title(quantity) for quantity in results.quantities}
    rows = [["Control", *map(titles.__getitem__, CAUGHT)], [":--", *["--:"] * len(CAUGHT)]]
    for control, values in fault_values(results).items():
        cells = (f"**{number(value)}**" if caught else number(value) for value, caught in values.values())
        rows.append([f"`{control}`: {controls.DESCRIPTIONS[control]}", *cells])
    rows.append(["Caught from a change of", *(f"{step:g}" for step in CAUGHT.values())])
    typer.echo("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    typer.run(main)
