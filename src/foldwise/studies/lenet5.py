"""LeCun, Bottou, Bengio and Haffner, 1998: LeNet-5 on MNIST."""

import foldwise
from foldwise.report.blocks import Section
from foldwise.studies.bench import Bench
from foldwise.studies.charts import curves_chart, layer_table, tiles_chart
from foldwise.studies.findings import Arm, Findings, reaches
from foldwise.verbs.run import run

# Each arm's preset and published test error.
ARMS = {"plain": ("published", 0.0095), "distorted": ("published-distorted", 0.008)}
CHOICES = (
    "AdamW with a cosine schedule and batches of 64 stands in for the paper's second-order method. Its rate and decay "
    "were chosen on 6,000 of the training images.",
    "The last epoch is kept. The digits' 7×12 prototypes are our own drawings, and j is 1.",
    "Distortions (scaling, squeezing, shearing and shifts) are drawn afresh for every batch.",
)


def study(bench: Bench) -> Findings:
    digits, epochs = bench.samples("mnist", 70_000).with_own_split(), bench.epochs("lenet5", 20)
    findings, results = Findings(choices=CHOICES), {}
    for name, (preset, error) in ARMS.items():
        results[name] = bench.call(run, name, digits, model="lenet5", preset=preset, epochs=epochs, validation_share=0)
        arm = Arm(f"lenet5, {name} training images", results[name].predictions)
        findings.arms.append(arm)
        findings.claims.append(reaches(f"Test error, {name}", 1 - error, arm.metrics["accuracy"], as_error=True))

    findings.model = results["plain"].model
    network = foldwise.open_network(findings.model, device=bench.options.device)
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
