"""foldwise beside classical radiomics, with the same masks and folds, and what texture features add to its blend.

python benchmarks/against_radiomics.py DATA WORK [NAME …]

PyRadiomics does not declare what its build needs, so it is installed after the extra:

    pip install ".[benchmarks]" setuptools && pip install --no-build-isolation pyradiomics==3.0.1
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK
from questions import QUESTIONS
from radiomics.featureextractor import RadiomicsFeatureExtractor
from real_data import DATA_HELP, default_task
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.display.numbers import with_interval
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.splitting import make_folds
from foldwise.evaluation.survey import embed_dataset
from foldwise.models.heads.table import TableLearner
from foldwise.options.data import DataOptions
from foldwise.options.split import SplitOptions

# As is usual: CT in its own units on even voxels, and the others in a fixed number of bins, plane by plane.
IN_PLANES = {"binCount": 32, "force2D": True}
STUDIES = {
    "lidc": ("auc", {"binWidth": 25, "resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkLinear"}),
    "breast-masks": ("auc", IN_PLANES),
    "heart": ("accuracy", IN_PLANES | {"normalize": True, "normalizeScale": 100}),
}
TEXTURES = "_(?:glcm|glrlm|glszm|gldm|ngtdm)_"
GRID = {"estimator__C": np.logspace(-3, 2, 11), "estimator__l1_ratio": [0, 1]}


def features_of(member, settings):
    scan, schema, found = member.source.load(), member.region.schema, {}
    is_volume = scan.header.kind == "volume"
    extractor = RadiomicsFeatureExtractor(**settings, additionalInfo=False)
    extractor.enableFeatureClassByName("shape", is_volume)
    extractor.enableFeatureClassByName("shape2D", not is_volume)
    values, labels = scan.values if is_volume else scan.values.mean(axis=-1), labels_of(member.region, schema)
    # foldwise turns every volume one way, and the scanner's planes are across the thickest, or fewest, voxels.
    spacing = np.array(scan.header.spacing or (1.0,) * labels.ndim)
    order = np.lexsort((labels.shape, -spacing))
    image, mask = (SimpleITK.GetImageFromArray(it.transpose(order)) for it in (values.astype(np.float32), labels))
    for it in (image, mask):
        it.SetSpacing(spacing[order][::-1].tolist())
    for code, structure in enumerate(schema.structures, 1):
        try:
            own = extractor.execute(image, mask, label=code)
        except ValueError as error:
            print(f"No features for {structure.name}: {error}")
            continue
        found |= {f"{member.view} {structure.name} {name}": float(it) for name, it in own.items()}
    return found


def feature_table(dataset, settings, path):
    if not path.exists():
        each = ([features_of(it, settings) for it in dataset.members(row)] for row in range(len(dataset)))
        rows = [{name: it for own in case for name, it in own.items()} for case in each]
        pd.DataFrame(rows, index=dataset.ids).to_csv(path, index_label="id")
    return pd.read_csv(path, index_col="id", dtype={"id": str}).loc[list(dataset.ids)]


def logistic_regression(table, task, folds, like):
    """Lasso or ridge, whose strength is chosen by grouped folds inside each training part."""
    probabilities = np.zeros(like.probabilities.shape)
    for split in folds.rounds():
        scaling = make_pipeline(SimpleImputer(), QuantileTransformer(n_quantiles=50, output_distribution="normal"))
        model = OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-3, random_state=0))
        search = GridSearchCV(model, GRID, scoring="neg_log_loss", cv=StratifiedGroupKFold(5))
        search.fit(scaling.fit_transform(table[split.train]), task.truth[split.train], groups=task.units[split.train])
        probabilities[split.test] = search.predict_proba(scaling.transform(table[split.test]))
    return replace(like, scores=probabilities, probabilities=probabilities, predicted=probabilities.argmax(axis=1))


def compare(root, work, name):
    (metric, settings), request = STUDIES[name], QUESTIONS[name].request(root)
    request = replace(request, masks=root / "lidc/masks") if name == "lidc" else request
    found = embed_dataset(read_dataset(request.data, request[DataOptions]), request)
    table = feature_table(found.dataset, settings, work / f"{name}.csv")
    task, folds = default_task(found), make_folds(found, SplitOptions(), 0, "cpu", work)
    textures = table.filter(regex=TEXTURES).to_numpy(np.float32)
    more = replace(
        task, inputs={**task.inputs, "texture": textures}, learners={**task.learners, "texture": TableLearner()}
    )
    ours, with_texture = (cross_validate(it, folds).predictions for it in (task, more))
    theirs = logistic_regression(table.to_numpy(), task, folds, ours)
    print(f"{name}: {metric} of {len(table)} cases, with {table.shape[1]} features, {textures.shape[1]} of texture")
    for title, tested in {
        "foldwise": (ours,),
        "radiomics": (theirs,),
        "foldwise less radiomics": (ours, theirs),
        "texture adds to foldwise": (with_texture, ours),
    }.items():
        print(f"  {title}: {with_interval(task.target.estimate(*tested)[metric])}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("work", type=Path, help="a folder for the features")
    parser.add_argument("names", nargs="*", default=list(STUDIES))
    asked = parser.parse_args()
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    asked.work.mkdir(parents=True, exist_ok=True)
    for study in asked.names:
        compare(asked.data, asked.work, study)
