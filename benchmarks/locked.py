"""The locked list: tasks on which no default was tuned, and none may be.

They judge whether a part of the model earns its place, and nothing else. Add a task if you must, but change none.
"""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from PIL import Image
from questions import Question

MOST_ROWS = 800
PASTED, SIDE, TILE = 100, 576, 192
SITES = ("back", "lower extremity", "upper extremity", "abdomen", "face")


def locked_questions(root: Path, work: Path) -> dict[str, Question]:
    """Their tables, and the pictures with pasted signs, are written into `work`."""
    root, work, questions = root.resolve(), work.resolve(), {}
    work.mkdir(parents=True, exist_ok=True)

    def ask(name, images, table, file, label, metric, group=None, **keywords):
        table = table.dropna(subset=label)
        table = table.sample(min(len(table), MOST_ROWS), random_state=0).sort_index()
        columns = [file, label, *filter(None, [group, keywords.get("masks"), *keywords.get("clinical", "").split(",")])]
        table[[it for it in columns if it in table]].to_csv(work / f"{name}.csv", index=False)
        target = {"mean error": "values", "kappa": "grades"}.get(metric, "classes")
        keywords |= {"id": file, "label": label, "group": group or "none", "target": target}
        questions[name] = Question(str(images), str(work / f"{name}.csv"), metric, keywords)

    chest = "chest/images", pd.read_csv(root / "chest/labels.csv").query("`Patient Age` < 100"), "Image Index"
    ask("chest-age", *chest, "Patient Age", "mean error", "Patient ID")
    ask("chest-sex", *chest, "Patient Gender", "AUC", "Patient ID")
    ask("chest-view", *chest, "View Position", "AUC", "Patient ID")

    lesions = pd.read_csv(root / "ham10000/mel-nv-2000.csv")
    skin = "ham10000/images", lesions[lesions.localization.isin(SITES)], "image_id"
    ask("lesion-site", *skin, "localization", "balanced accuracy", "lesion_id")
    ask("lesion-age", *skin, "age", "mean error", "lesion_id", clinical="sex,localization")

    lidc = "lidc/nodules", pd.read_csv(root / "lidc/labels.csv"), "file"
    ask("lidc-rating", *lidc, "malignancy", "kappa", "patient")
    ask("lidc-diameter", *lidc, "diameter_mm", "mean error", "patient")

    neck = "head-neck/images", pd.read_csv(root / "head-neck/labels.csv", dtype={"t_stage": "Int64"}), "id"
    ask("neck-stage", *neck, "t_stage", "kappa")
    ask("neck-hpv", *neck, "hpv", "AUC", clinical="age,sex,site")
    ask("neck-volume", *neck, "volume_ml", "mean error")

    tumours = pd.read_excel(root / "breast-us/clinical.xlsx", engine="calamine").dropna(subset="Mask_tumor_filename")
    pixels = [_marked(root / "breast-us/images" / it).sum() for it in tumours.Mask_tumor_filename]
    tumours["width_mm"] = 10 * tumours.Pixel_size * np.sqrt(4 * np.array(pixels) / np.pi)
    tumours["birads"] = tumours.BIRADS.astype(str).map(["2", "3", "4a", "4b", "4c", "5"].index)
    breast = "breast-us/images", tumours, "Image_filename"
    ask("breast-birads", *breast, "birads", "kappa", masks="Mask_tumor_filename")
    ask("breast-shape", *breast, "Shape", "AUC", classes="irregular,oval")
    ask("breast-width", *breast, "width_mm", "mean error", clinical="Pixel_size")

    masks = {it.stem: _marked(it).mean() * 100 for it in (root / "polyps/masks").iterdir()}
    polyps = pd.DataFrame(sorted(masks.items()), columns=["file", "area"])
    ask("polyp-area", "polyps/images", polyps, "file", "area", "mean error")

    for name, draw in (("pasted-nodule", _nodules), ("pasted-parasite", _parasites)):
        table = pd.DataFrame({"file": [f"{it:03}.png" for it in range(PASTED)], "label": ["clear", "sign"] * 50})
        if not (work / name / table.file.iloc[-1]).exists():
            (work / name).mkdir(exist_ok=True)
            for file, picture in zip(table.file, draw(root, np.random.default_rng(0)), strict=True):
                Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(work / name / file)
        ask(name, work / name, table, "file", "label", "AUC", tile=TILE)
    return questions


def _marked(path):
    return np.asarray(Image.open(path).convert("L")) > 127


def _nodules(root, random):
    """Normal radiographs of different patients. Every second gets one slice of a real nodule, as a shadow."""
    table = pd.read_csv(root / "chest/labels.csv").query("`Finding Labels` == 'No Finding'")
    files = table.drop_duplicates("Patient ID")["Image Index"][:PASTED]
    nodules = sorted((root / "lidc/nodules").iterdir())
    for number, (file, at) in enumerate(zip(files, random.permutation(len(nodules)), strict=False)):
        picture = np.array(Image.open(root / "chest/images" / file).convert("L").resize((SIDE, SIDE)), dtype=float)
        if number % 2:
            scan = nibabel.load(nodules[at]).get_fdata()
            mask = nibabel.load(root / "lidc/masks" / nodules[at].name).get_fdata() > 0
            shadow = ((scan + 1000).clip(0, 1100) * mask)[..., mask.sum(axis=(0, 1)).argmax()] * 0.05
            top, left = random.integers(120, 300), random.choice([120, 350]) + random.integers(50)
            picture[top : top + len(shadow), left : left + shadow.shape[1]] += shadow
        yield picture


def _parasites(root, random):
    """Sixteen red cells, none of them used twice. In every second picture, one holds a parasite."""
    clean, infected = (
        iter(random.permutation(sorted((root / "malaria/cells" / it).iterdir())))
        for it in ("Uninfected", "Parasitized")
    )
    for number in range(PASTED):
        files = random.permutation([next(infected if number % 2 and not it else clean) for it in range(16)])
        cells = np.array([Image.open(it).convert("RGB").resize((SIDE // 4, SIDE // 4)) for it in files])
        yield np.vstack([np.hstack(row) for row in np.split(cells, 4)])
