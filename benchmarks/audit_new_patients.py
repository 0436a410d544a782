"""What a prediction promises for new patients: unfamiliar flags, candidate sets, and a wanted sensitivity.

python benchmarks/audit_new_patients.py DATA
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import DATA_HELP, default_task, embedded
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupShuffleSplit

from foldwise.data import prepare, read_dataset
from foldwise.embeddings.extraction import extract
from foldwise.embeddings.rarity import score_rarity
from foldwise.models.familiarity import Familiarity
from foldwise.options.data import DataOptions
from foldwise.targets.policy import Policy

STRANGERS, FLAG_DRAWS, SET_DRAWS, SENSITIVITY = 100, 5, 40, 0.95


def draws(found, count, share):
    return GroupShuffleSplit(count, train_size=share, random_state=0).split(found.labels, groups=found.units)


def pictures(found):
    """A volume is stood for by its central slice."""
    sources = found.dataset.sources[:: len(found.labels) // STRANGERS][:STRANGERS]
    if sources[0].header.kind == "image":
        return [it.load().values for it in sources]
    return [prepare(it.load(), found.backbone.preprocessing)[1] for it in sources]


def familiarity(found, rows):
    units = found.units[rows]
    return Familiarity.of(score_rarity(found.embedding.features[rows], found.labels[rows], units), units)


def flags(found, others):
    features, rows = found.embedding.features, []
    strange = {
        name: extract(read_dataset(pictures(it), DataOptions(), labelled=False), found.backbone).embedding.features
        for name, it in others.items()
    }
    for train, test in draws(found, FLAG_DRAWS, 0.7):
        known = familiarity(found, train)
        rows.append(
            {
                name: np.mean(known.rarity(it) > known.threshold)
                for name, it in ({"own": features[test]} | strange).items()
            }
        )
    return pd.DataFrame(rows).agg(["mean", "min", "max"]).round(3).to_string()


def promises(found, share):
    labels, classes, rows = found.labels, found.dataset.classes, []
    policy = Policy(0, SENSITIVITY) if len(classes) == 2 else Policy()
    task = replace(default_task(found), policy=policy)
    for train, test in draws(found, SET_DRAWS, share):
        test = np.random.default_rng(0).permutation(test)[:2000]
        plain = default_task(found).train("draw", train)
        sets = plain.answer(task.inputs, test).candidates
        rows.append({name: sets[labels[test] == code, code].mean() for code, name in enumerate(classes)})
        rows[-1]["candidates"] = sets.sum(axis=1).mean()
        if policy.sensitivity:
            called = task.train("draw", train).answer(task.inputs, test[labels[test] == 0]).predicted
            rows[-1] |= {"sensitivity": np.mean(called == 0), "reached": np.mean(called == 0) >= SENSITIVITY}
    return pd.DataFrame(rows).astype(float).agg(["mean", "sem"]).round(3).to_string()


def unseen_classes(found):
    features, labels, rows = found.embedding.features, found.labels, {}
    ((train, test),) = draws(found, 1, 0.4)
    for code, name in enumerate(found.dataset.classes):
        seen = train[labels[train] != code]
        known = familiarity(found, seen)
        rarity, unseen = known.rarity(features[test]), labels[test] == code
        rows[name] = {"AUROC": roc_auc_score(unseen, rarity), "flagged": (rarity[unseen] > known.threshold).mean()}
    table = pd.DataFrame(rows)
    return table.assign(mean=table.mean(axis=1)).round(3).to_string()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    root = parser.parse_args().data
    sets = {name: embedded(root, name) for name in ("melanoma", "malaria", "lidc")}
    for name, found in sets.items():
        others = {} if name == "lidc" else {other: it for other, it in sets.items() if other != name}
        print(f"\n{name}: share flagged as unfamiliar\n{flags(found, others)}", flush=True)
        share = {"melanoma": 0.25, "malaria": 0.2, "lidc": 0.5}[name]
        print(f"{name}: coverage of each class, trained on {share:.0%} of the groups\n{promises(found, share)}")
    ham = embedded(root, "ham10000")
    print(f"\nham10000: coverage, trained on 8% of the groups\n{promises(ham, 0.08)}")
    print(f"ham10000: each class left out of training\n{unseen_classes(ham)}")


if __name__ == "__main__":
    main()
