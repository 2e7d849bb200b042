"""A training's loss curves, as a table and as a picture."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure

Curve = Sequence[tuple[int, float, float]]


def curve_csv(curve: Curve) -> str:
    """Return the text of a CSV file with a row for each checkpoint."""
    return "step,train_loss,held_out_loss\n" + "".join(f"{n},{a:.6f},{b:.6f}\n" for n, a, b in curve)


def curve_png(curve: Curve) -> bytes:
    """Return a PNG of both losses against the step."""
    steps, train, held_out = zip(*curve, strict=True)
    figure, content = Figure(figsize=(7, 4), layout="constrained"), io.BytesIO()
    axes = figure.add_subplot(xlabel="Step", ylabel="Flow-matching loss")
    axes.plot(steps, train, ".-", label="Training songs, live weights")
    axes.plot(steps, held_out, ".-", label="Held-out songs, averaged weights")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(content, format="png", dpi=120)
    return content.getvalue()
