"""A network's curves."""

import numpy as np

from foldwise.display.blocks import Chart, Section
from foldwise.display.charts import colour, new_chart
from foldwise.words import capitalised, later, tr


def curves_section(curves: dict[str, dict[str, list[float]]]) -> Section:
    if not any(curves.values()):
        return Section(tr("Training"), [])
    measures = [
        it for it in (later("loss"), later("accuracy")) if any(f"train_{it}" in fold for fold in curves.values())
    ]
    figure, axes = new_chart(4.7 * len(measures), 3.4, columns=len(measures))
    for panel, measure in zip(np.ravel(axes), measures, strict=True):
        for index, (part, title) in enumerate((("train", tr("training")), ("val", tr("validation")))):
            lines = [fold[f"{part}_{measure}"] for fold in curves.values() if fold.get(f"{part}_{measure}")]
            for number, line in enumerate(lines):
                style = {"color": colour(index), "linestyle": "-" if index else "--", "marker": "." * (len(line) < 20)}
                panel.plot(np.arange(len(line)) + 1, line, alpha=0.8, label=None if number else title, **style)
        panel.set(xlabel=tr("Epoch"), ylabel=capitalised(measure))
        panel.xaxis.get_major_locator().set_params(integer=True)
    figure.axes[0].legend(frameon=False)
    caption = tr(
        "Training curves, one line a fold. Validation groups come from the fold's training part, never from its test"
        " part."
    )
    return Section(tr("Training"), [Chart("training-curves", figure, caption)])
