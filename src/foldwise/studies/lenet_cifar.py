"""The teaching version of LeNet on CIFAR-10: train, save, then name the class of one picture file."""

import numpy as np
from PIL import Image

import foldwise
from foldwise.report.blocks import Card, Gallery, Section, Table, Text
from foldwise.report.numbers import percent
from foldwise.report.overlay import jpeg
from foldwise.studies.bench import Bench
from foldwise.studies.charts import curves_chart, layer_table
from foldwise.studies.findings import FAILED, HELD, Arm, Claim, Findings
from foldwise.verbs.predict import predict
from foldwise.verbs.run import run

PUBLISHED_PARAMETERS = 121_182


def study(bench: Bench) -> Findings:
    pictures, epochs = bench.samples("cifar10", 60_000).with_own_split(), bench.epochs("lenet", 5)
    result = bench.call(run, "lenet", pictures, model="lenet", preset="published", epochs=epochs, validation_share=0)
    arm, network = Arm("lenet", result.predictions), foldwise.describe("lenet")
    per_class = [[name, percent(arm.metrics[f"sensitivity/{code}"])] for code, name in enumerate(arm.classes)]

    assert pictures.pictures is not None
    row = int(np.argmax(pictures.table["split"] == "test"))
    picture, file = Image.fromarray(pictures.pictures[row]), bench.folder / "picture.png"
    picture.save(file)
    file.with_suffix(".csv").unlink(missing_ok=True)  # a work file, left by an interrupted study
    answer = predict(result.model, file, out=file.with_suffix(".csv"), device=bench.options.device).table.iloc[0]
    called = answer["predicted"]
    told = (
        f"The saved model calls the first test picture, runs/picture.png, {called} ({answer[f'p_{called}']:.0%}). "
        f"Its label is {pictures.table['label'][row]}. `foldwise predict` takes this folder and any picture of yours."
    )

    outcome = HELD if network.parameters == PUBLISHED_PARAMETERS else FAILED
    sections = [
        Section("Each class", [Table(["Class", "Accuracy"], per_class)]),
        Section("One picture", [Text(told), Gallery("The picture", [Card([jpeg(picture)], called)])]),
        Section("The network", [layer_table(network)]),
        Section("Training", [curves_chart("curves", {"lenet": result.table("curves")}, "The last epoch is kept.")]),
    ]
    return Findings(
        [arm],
        [Claim("Parameters", f"{PUBLISHED_PARAMETERS:,}", f"{network.parameters:,}", outcome)],
        sections,
        ("The source gives a recipe, and no accuracy to set ours beside.",),
        result.model,
    )
