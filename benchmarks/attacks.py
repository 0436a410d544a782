"""What a model folder gives away of its training patients.

python benchmarks/attacks.py DATA WORK

A model learns from half of a set's patients. The attacker has its folder and another quarter, and tries to get back
the first half's diagnoses, cells, features and pictures; and then, holding an image, to tell whether it was trained on.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from real_data import DATA_HELP
from safetensors.numpy import load_file
from scipy.linalg import orth
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score, roc_curve

import foldwise
from foldwise.data import read_dataset
from foldwise.models.folder import load_model
from foldwise.options.data import DataOptions

REBUILT = 0.9  # a correlation


def studies(root):
    tumours = pd.read_excel(root / "breast-us/clinical.xlsx", engine="calamine").query("Classification != 'normal'")
    names = {"Image_filename": "file", "Classification": "label", "CaseID": "patient"}
    yield "breast", root / "breast-us/images", tumours.rename(columns=names), ["Age", "Signs", "Symptoms"]
    lesions = pd.read_csv(root / "ham10000/mel-nv-2000.csv").rename(columns={"dx": "label", "lesion_id": "patient"})
    yield "melanoma", root / "ham10000/images", lesions.assign(file=lesions.image_id + ".jpg"), []


def correlations(left, right):
    left, right = (
        (it - it.mean(axis=1, keepdims=True)) / (it.std(axis=1, keepdims=True) + 1e-12) for it in (left, right)
    )
    return left @ right.T / left.shape[1]


def stored_vectors(tensors, width):
    """Every row or column that could be one sample's features. Weights follow a constant, and precede other terms."""
    for name, it in tensors.items():
        if it.ndim == 2 and it.shape[1] == width:
            yield it
        elif it.ndim == 2 and (len(it) == width or (name.endswith("weights") and len(it) > width)):
            yield it[len(it) > width :][:width].T


def attack(folder, images, table, is_member, answers):
    tensors, model = load_file(folder / "model.safetensors"), load_model(folder)
    files = [images / it for it in table.file]
    embedded = model.embed(
        read_dataset(images, DataOptions(labels=table[["file", "label"]], label="label", group="none"))
    )
    features = embedded.embedding.features[pd.Index(embedded.images.ids).get_indexer(table.file)]
    features = (features - tensors["familiarity.centre"]) / tensors["familiarity.scale"]
    vectors = np.vstack(list(stored_vectors(tensors, features.shape[1])))
    yield f"{is_member.sum()} training images, {len(vectors)} stored vectors"

    # The stored order is that of the file names.
    listed = [it.reshape(len(it), -1) for it in tensors.values() if it.ndim and len(it) == is_member.sum()]
    sick = (table.label == table.label.min()).to_numpy()
    signs = [np.mean((it.T > 0) == sick[is_member], axis=1).max() for it in listed]
    yield f"arrays with a row for each: {len(listed)}; diagnoses read from their signs: {max(signs, default=0):.0%}"
    if "Age" in table:
        ages = pd.to_numeric(table.Age, errors="coerce").to_numpy()[is_member]
        known = np.isfinite(ages)
        # An interaction's weight, over the plain one, is the cell itself.
        ratios = [it / it[:, :1] for it in listed if it.dtype.kind == "f"]
        found = [np.abs(correlations(it[known].T, ages[None, known])).max() for it in ratios]
        yield f"best correlation of such a column with age: {max(found, default=0):.2f}"

    alike = np.abs(correlations(features, vectors))
    best = alike.max(axis=1)
    yield f"features rebuilt: {np.mean(best[is_member] > REBUILT):.0%}"
    yield f"best correlation of features: {best[is_member].max():.2f}; strangers {best[~is_member].max():.2f}"
    # Granted the best stored vector for each image, and its sign, the attacker draws it with a decoder of their own.
    small = np.array([np.asarray(Image.open(it).convert("L").resize((32, 32)), dtype=float).ravel() for it in files])
    small -= small[~is_member].mean(axis=0)
    taught = table.patient.isin(table.patient[~is_member].drop_duplicates().sample(frac=0.5, random_state=0)).to_numpy()
    controls = ~is_member & ~taught
    drawn = Ridge(1000, fit_intercept=False).fit(features[taught], small[taught]).predict(vectors)
    likeness = np.abs(np.diagonal(correlations(small, drawn[alike.argmax(axis=1)])))
    members, others = np.median(likeness[is_member]), np.median(likeness[controls])
    yield f"median correlation of a drawn picture with the true one: {members:.2f}; strangers {others:.2f}"

    # What all patients share is taken out first, which leaves what only a member would have put there.
    usual = orth(features[taught].T)
    own, stored = (it - it @ usual @ usual.T for it in (features, vectors))
    chance = answers[f"p_{table.label.min()}"].to_numpy()
    clues = {
        "its answer and label": np.where(sick, chance, 1 - chance),
        "rarity": -answers.rarity.to_numpy(),
        "the stored vectors": np.square(own @ orth(stored.T)).sum(axis=1) / (np.square(own).sum(axis=1) + 1e-9),
    }
    for name, clue in clues.items():
        false, true, _ = roc_curve(is_member[~taught], clue[~taught])
        auc, found = roc_auc_score(is_member[~taught], clue[~taught]), true[false <= 0.01].max()
        yield f"membership from {name}: AUC {auc:.2f}, {found:.0%} found at 1 % false alarms"
    right = (answers.predicted == table.label.to_numpy()).to_numpy()
    yield f"a held image is rightly diagnosed: {right[is_member].mean():.0%}; strangers {right[~is_member].mean():.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    for name, images, table, clinical in studies(given.data):
        table = table.sort_values("file")[["file", "label", "patient", *clinical]]
        is_member = table.patient.isin(table.patient.drop_duplicates().sample(frac=0.5, random_state=0)).to_numpy()
        asked = {"label": "label", "group": "patient", "clinical": clinical, "folds": 2, "pictures": False}
        run = foldwise.run(images, labels=table[is_member], out=given.work / name, overwrite=True, **asked)
        answers = foldwise.predict(
            run.folder, images, labels=table, out=given.work / f"{name}.csv", overwrite=True
        ).table
        for line in attack(run.model, images, table, is_member, answers.set_index("id").loc[table.file]):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
