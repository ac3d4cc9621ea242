"""An experiment's measurements, one per row, and the panels that plot them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, product
from typing import Any

import numpy as np
from tqdm import tqdm

from optiboost.runtime.optional_dependencies import import_optional

Row = dict[str, Any]
_MAX_TICKS = 8


@dataclass(frozen=True)
class Panel:
    """Column `y` against column `x`, with a line for each value of column `series`."""

    title: str
    x: str
    y: str
    series: str
    x_label: str
    y_label: str
    series_label: str = "{}"
    log_axes: str = "x"  # the logarithmic axes
    row_filter: Row = field(default_factory=dict)  # only rows with these values
    references: dict[str, str] = field(default_factory=dict)  # columns to draw dashed, and their labels


@dataclass(frozen=True)
class Results:
    rows: list[Row]
    panels: Sequence[Panel]

    def to_columns(self) -> tuple[list[str], list[np.ndarray]]:
        """Return the column names and columns, with None where a row lacks a key."""
        names = list(dict.fromkeys(name for row in self.rows for name in row))
        return names, [np.array([row.get(name) for row in self.rows], object) for name in names]

    def select(self, **values: Any) -> list[Row]:
        return [row for row in self.rows if all(row.get(name) == value for name, value in values.items())]

    def plot(self) -> Any:
        """Return a matplotlib figure with one subplot per panel."""
        n_columns = min(len(self.panels), 3)
        n_rows = -(-len(self.panels) // n_columns)
        figure_size = (max(7.0, 5.2 * n_columns), 4.6 * n_rows)
        figure = import_optional("matplotlib.figure", "plots").Figure(figure_size, layout="constrained")
        for index, panel in enumerate(self.panels, 1):
            _plot_panel(figure.add_subplot(n_rows, n_columns, index), self, panel)
        figure.supxlabel("Means over the repeats; bars are one standard error.", fontsize="small")
        return figure


def compute_mean_curve(rows: list[Row], x: str, y: str) -> np.ndarray:
    """Return three arrays: each distinct x, the mean of y there, and its standard error (zero for one value)."""
    values_by_x: dict[float, list[float]] = {}
    for row in rows:
        if row.get(y) is not None:
            values_by_x.setdefault(row[x], []).append(row[y])
    points = [
        (x_value, np.mean(values), np.std(values) / np.sqrt(max(1, len(values) - 1)))
        for x_value, values in sorted(values_by_x.items())
    ]
    return np.array(points, float).reshape(-1, 3).T


def _plot_panel(axes: Any, results: Results, panel: Panel) -> None:
    rows = results.select(**panel.row_filter)
    series_names = list(dict.fromkeys(row[panel.series] for row in rows))
    rows_by_series = {name: [row for row in rows if row[panel.series] == name] for name in series_names}
    for index, (name, marker) in enumerate(zip(series_names, cycle("osD^vPX"))):
        x, mean, standard_error = compute_mean_curve(rows_by_series[name], panel.x, panel.y)
        label = panel.series_label.format(name)
        axes.errorbar(x, mean, standard_error, color=f"C{index}", marker=marker, markersize=4, capsize=3, label=label)
    for (column, label), line_style in zip(panel.references.items(), cycle(["--", ":"])):
        curves = [compute_mean_curve(series_rows, panel.x, column)[:2] for series_rows in rows_by_series.values()]
        if all(np.array_equal(curve, curves[0]) for curve in curves):
            axes.plot(*curves[0], line_style, color="black", label=label)
            continue
        for index, curve in enumerate(curves):
            axes.plot(*curve, line_style, color=f"C{index}")
        axes.plot([], [], line_style, color="black", label=label)
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    axes.set(**{f"{axis}scale": "log" for axis in panel.log_axes})
    ticks = sorted({row[panel.x] for row in rows})
    ticks = ticks[:: -(-len(ticks) // _MAX_TICKS)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.25)
    axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, frameon=False)


def iter_cases(title: str, *axes: Iterable[Any]) -> Iterable[tuple[Any, ...]]:
    """Iterate over the Cartesian product of `axes`, with a progress bar on a terminal."""
    return tqdm(list(product(*axes)), desc=title, mininterval=1.0, disable=None)


def derive_seed(*key: int) -> int:
    """Derive a seed from `key` alone, so that a case's seed does not depend on which other cases run."""
    return int(np.random.SeedSequence(key).generate_state(1)[0])
