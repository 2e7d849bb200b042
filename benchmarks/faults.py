"""Which metric catches which fault: ``python -m benchmarks.faults`` prints the table in docs/metrics.md."""

import typer

from baselines import controls
from benchmarks.cli import options
from benchmarks.evaluation import evaluate
from benchmarks.registry.metrics import LIGHT_METRICS
from immersiveflow.core.results import MEAN, Results
from reports.table1 import number, title

PERFECT = "control-reference"
#: How far from the reference's own value counts as caught. These are our choices, not hearing thresholds.
CAUGHT = {
    **{"visqol": 0.1, "energy_error_db": 1, "coherence_error": 0.05, "direction_error_deg": 2},
    **{"stability_error_deg": 1, "ild_error_db": 0.5, "iacc_error": 0.05, "downmix_snr_db": 60},
    **{"lfe_leak_percent": 1, "placement": 0.05, "balance_error": 0.05},
}


def fault_values(results: Results) -> dict[str, dict[str, tuple[float, bool]]]:
    """Return each control's values, of the scene or over the speakers, and whether each is caught."""
    cells = (cell for cell in (*results.summary, *results.overall) if cell.channel in ("all", MEAN))
    values = {(cell.system, cell.metric): cell.value for cell in cells if cell.value is not None}
    return {
        control: {
            name: (values[control, name], abs(values[control, name] - values[PERFECT, name]) >= step)
            for name, step in CAUGHT.items()
        }
        for control in controls.DESCRIPTIONS
    }


def main(data: options.Data = None) -> None:
    """Score every control, and print the result as Markdown."""
    results = evaluate(data, controls.ALL, LIGHT_METRICS)
    titles = {quantity.name: title(quantity) for quantity in results.quantities}
    rows = [["Control", *map(titles.__getitem__, CAUGHT)], [":--", *["--:"] * len(CAUGHT)]]
    for control, values in fault_values(results).items():
        cells = (f"**{number(value)}**" if caught else number(value) for value, caught in values.values())
        rows.append([f"`{control}`: {controls.DESCRIPTIONS[control]}", *cells])
    rows.append(["Caught from a change of", *(f"{step:g}" for step in CAUGHT.values())])
    typer.echo("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    typer.run(main)
