"""LeNet-5 on MNIST (LeCun, Bottou, Bengio and Haffner, 1998), and the teaching version on CIFAR-10."""

import numpy as np
from PIL import Image

import foldwise
from foldwise.display.blocks import Card, Gallery, Section, Table, Text
from foldwise.display.numbers import percent
from foldwise.report.heat_maps import jpeg
from foldwise.studies.contract import (
    FAILED,
    HELD,
    Claim,
    StudyArm,
    StudyContext,
    StudyResults,
    curves_chart,
    layer_table,
    reaches,
    tiles_chart,
)
from foldwise.verbs.predict import predict
from foldwise.verbs.run import run

# Each arm's preset and published test error.
ARMS = {"plain": ("published", 0.0095), "distorted": ("published-distorted", 0.008)}
CHOICES = (
    "AdamW with a cosine schedule and batches of 64 stands in for the paper's second-order method. Its rate and decay "
    "were chosen on 6,000 of the training images.",
    "The last epoch is kept. The digits' 7×12 prototypes are our own drawings, and j is 1.",
    "Distortions (scaling, squeezing, shearing and shifts) are drawn afresh for every batch.",
)

PUBLISHED_PARAMETERS = 121_182


def on_mnist(context: StudyContext) -> StudyResults:
    digits, epochs = context.samples("mnist", 70_000).with_own_split(), context.epochs("lenet5", 20)
    findings, results = StudyResults(choices=CHOICES), {}
    for name, (preset, error) in ARMS.items():
        results[name] = context.call(
            run, name, digits, model="lenet5", preset=preset, epochs=epochs, validation_share=0
        )
        arm = StudyArm(f"lenet5, {name} training images", results[name].predictions)
        findings.arms.append(arm)
        findings.claims.append(reaches(f"Test error, {name}", 1 - error, arm.metrics["accuracy"], as_error=True))

    findings.model = results["plain"].model
    network = foldwise.open_network(findings.model, device=context.options.device)
    assert digits.pictures is not None
    filters = network.layers["C1"].get_parameter("weight").detach().cpu().numpy()
    maps = {it: network.activations(digits.pictures[:1], f"{it}_tanh")[0] for it in ("C1", "S2", "C3", "S4")}
    curves = {name: it.table("curves") for name, it in results.items()}
    findings.sections = [
        Section("The network", [layer_table(foldwise.describe("lenet5"))]),
        Section("Training", [curves_chart("curves", curves, "The test images play no part in training.")]),
        Section(
            "What it learnt",
            [
                tiles_chart("filters", {"C1": filters}, "The six 5×5 filters of the first layer.", width=5),
                tiles_chart("feature-maps", {"input": digits.pictures[:1], **maps}, "Each layer's maps of one digit."),
            ],
        ),
    ]
    return findings


def on_cifar(context: StudyContext) -> StudyResults:
    pictures, epochs = context.samples("cifar10", 60_000).with_own_split(), context.epochs("lenet", 5)
    result = context.call(run, "lenet", pictures, model="lenet", preset="published", epochs=epochs, validation_share=0)
    arm, network = StudyArm("lenet", result.predictions), foldwise.describe("lenet")
    per_class = [[name, percent(arm.metrics[f"sensitivity/{code}"])] for code, name in enumerate(arm.classes)]

    assert pictures.pictures is not None
    row = int(np.argmax(pictures.table["split"] == "test"))
    picture, file = Image.fromarray(pictures.pictures[row]), context.folder / "picture.png"
    picture.save(file)
    file.with_suffix(".csv").unlink(missing_ok=True)  # a work file, left by an interrupted study
    answer = predict(result.model, file, out=file.with_suffix(".csv"), device=context.options.device).table.iloc[0]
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
    return StudyResults(
        [arm],
        [Claim("Parameters", f"{PUBLISHED_PARAMETERS:,}", f"{network.parameters:,}", outcome)],
        sections,
        ("The source gives a recipe, and no accuracy to set ours beside.",),
        result.model,
    )
