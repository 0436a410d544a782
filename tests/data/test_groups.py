"""Patients are found unasked. Each sample's features are planted: a look for its patient, and perhaps for a decoy."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from data.writers import dicom, pictures, read, reasons

from foldwise.checks.patients import with_confirmed_groups
from foldwise.data.description import exclusion_kind, grouping_warning
from foldwise.data.exclusions import require_learnable
from foldwise.data.linking import patient_key
from foldwise.errors import FoldwiseError

NAMES = ["ann", "bob", "cai", "dov", "eve", "fay", "gus", "hal", "ida", "jon", "kim", "lea"]


def settled(dataset, *looks):
    """`looks` each give, for every id, something that makes the samples that share it resemble each other."""
    random = np.random.default_rng(0)
    features = random.normal(size=(len(dataset), 64))
    for look in looks:
        codes = pd.factorize(np.array([look[name] for name in dataset.ids]))[0]
        features += random.normal(size=(codes.max() + 1, 64))[codes]
    return with_confirmed_groups(dataset, features)


def same_partition(dataset, truth):
    pairs = {(group, truth[name]) for name, group in zip(dataset.ids, dataset.groups, strict=True)}
    return len(pairs) == len(set(dataset.groups)) == len({truth[name] for name in dataset.ids})


def layout(pattern, patients, each):
    """Each path's patient, and its place among that patient's pictures."""
    places = {
        pattern.format(
            c="ab"[p % 2],
            p=p,
            n=n,
            name=NAMES[p % 12],
            serial=p * each + n,
            side="LR"[n % 2],
            visit=n // 2,
            zoom=(4, 10, 20, 40, 100, 400)[n % 6],
            site=p // 2 % 6,
            hash=hashlib.sha256(f"{p} {n}".encode()).hexdigest()[:32],
        ): (p, n)
        for p in range(patients)
        for n in range(each)
    }
    return {name: p for name, (p, _) in places.items()}, {name: n for name, (_, n) in places.items()}


@pytest.mark.parametrize(
    ("pattern", "patients", "each"),
    [
        ("{c}/C{p}P9_cell_{serial}.png", 24, 4),
        ("{c}/9000{p:03}{side}.png", 24, 2),
        ("{c}/{name}_{n}.png", 12, 4),
        ("{c}/{name}/{serial}.png", 12, 4),
        ("{c}/{p}/{n}.png", 6, 24),
        ("{c}/slice{n}_{p}.png", 24, 6),
        ("{c}/{zoom}X/{zoom}X_B-{p}-{serial}.png", 24, 6),
        ("{c}/H{site}/{p}/{n}.png", 60, 2),
        ("{c}/K{p}/study{visit}/{side}.png", 24, 4),
        ("{c}/IMG{p:07}_jpg.rf.{hash}.png", 24, 4),
        ("{c}/{side}_{p}.png", 24, 2),
    ],
)
def test_patients_in_paths_are_found_among_decoys(tmp_path, pattern, patients, each):
    patient, place = layout(pattern, patients, each)
    site = {name: it // 2 % 6 for name, it in patient.items()}
    dataset = settled(read(pictures(tmp_path, *patient)), patient, place, site)
    assert same_partition(dataset, patient)


@pytest.mark.parametrize(
    "pattern",
    [
        "{c}/img_{serial}.png",
        "{c}/{hash}.png",
        "{c}/{zoom}X/{serial}.png",
        "{c}/{serial}_{zoom}x.png",
        "{c}/{side}_{serial}.png",
        "{c}/slice{n}_{serial}.png",
        "{c}/lot{p}/{serial}.png",
    ],
)
def test_sides_magnifications_hashes_and_folders_of_strangers_are_no_patients(tmp_path, pattern):
    _, place = layout(pattern, 20, 6)
    dataset = settled(read(pictures(tmp_path, *place)), place)
    assert dataset.groups is None
    assert "--group none" in grouping_warning(dataset)


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("{c}/TCGA_CS_{p}_{look}.png", 33),
        ("{c}/P{p}_{look}.png", 7),
        ("{c}/H{look}_{p}.png", 6),
        ("{c}/IXI{p}-{look}-T1.png", 6),
        ("{c}/source{look}/{p}.png", 25),
    ],
)
def test_a_site_or_slice_number_in_the_name_of_each_patients_one_picture(tmp_path, pattern, values):
    random = np.random.default_rng(0)
    drawn = zip(random.choice(9000, 110, replace=False) + 1000, random.integers(values, size=110), strict=True)
    looks = {pattern.format(c="ab"[row % 2], p=p, look=look): look for row, (p, look) in enumerate(drawn)}
    assert settled(read(pictures(tmp_path, *looks)), looks, looks).groups is None


def test_a_number_whose_neighbours_look_as_alike_is_a_position(tmp_path):
    levels = {f"{'ab'[row // 30 % 2]}/{row % 30}_{1000 + row}.png": row % 30 for row in range(180)}
    dataset, random = read(pictures(tmp_path, *levels)), np.random.default_rng(0)
    angles = np.array([levels[it] for it in dataset.ids])[:, None] / 10 + random.uniform(0, 7, 64)
    assert with_confirmed_groups(dataset, 2 * np.sin(angles) + random.normal(size=angles.shape)).groups is None


def test_a_site_in_the_ids_or_the_folders_joins_no_named_patients(tmp_path):
    site = {f"{'ab'[p // 5 % 2]}/{NAMES[p % 5]}/{p}.png": p % 5 for p in range(30)}
    ids = [f"{NAMES[it]}_{4000 + p}" for p, it in enumerate(site.values())]
    table = pd.DataFrame({"file": list(site), "label": ["ab"[it % 2] for it in site.values()], "patient": ids})
    assert len(set(settled(read(pictures(tmp_path, *site), labels=table), site, site).groups)) == 30


def test_boxes_cases_and_the_studies_that_only_repeat_them_are_no_patients(flat):
    folder, table, _ = flat
    boxes = pd.concat([table.assign(xmin=x, ymin=0, xmax=x + 2, ymax=2, exam_id=range(96)) for x in (0, 2)])
    boxes.to_csv(path := folder.parent / "boxes.csv", index=False)
    pairs = table.assign(pair=np.arange(96) // 2, exam_id=np.arange(96) // 2)
    for dataset in (read(folder, labels=path, label="label", boxes=path), read(folder, labels=pairs, case="pair")):
        assert (len(set(dataset.groups)), dataset.patients) == (len(dataset) // 2, None)
        assert "--group" in grouping_warning(dataset)


def test_files_named_in_two_ways(tmp_path):
    truth = {f"{'ab'[p % 2]}/{'IM' if p < 40 else 'SET2-IM'}-{p + 100}-{n}.png": p for p in range(60) for n in (1, 2)}
    assert same_partition(settled(read(pictures(tmp_path, *truth)), truth), truth)


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    truth = {f"{row}.png": row // 4 for row in range(96)}
    table = pd.DataFrame({"file": list(truth), "label": ["ab"[it % 2] for it in truth.values()]})
    return pictures(tmp_path_factory.mktemp("flat"), *truth), table, truth


@pytest.mark.parametrize(
    "heading", ["patient", "PatientID", "Subject no.", "MRN", "住院号", "患者编号", "lesion_id", "exam"]
)
def test_a_column_that_says_what_it_is_needs_no_pictures(flat, heading):
    folder, table, truth = flat
    spelt = [("P{}", "p-{:03}")[row % 2].format(it) for row, it in enumerate(truth.values())]
    dataset = read(folder, labels=table.assign(**{heading: spelt}))
    assert same_partition(dataset, truth)
    assert dataset.group_origin == f'column "{heading}"'


def test_other_columns_count_only_if_the_pictures_agree(flat):
    folder, table, truth = flat
    rows = np.arange(96)
    table = table.assign(Akte=rows // 4, Fach=rows % 24, patient_age=rows // 8, lesion_id=rows % 6, group=rows // 48)
    assert same_partition(settled(read(folder, labels=table.drop(columns="lesion_id")), truth), truth)
    assert same_partition(settled(read(folder, labels=table.rename(columns={"Akte": "pid"})), truth), truth)
    assert settled(read(folder, labels=table.drop(columns=["Akte", "lesion_id"])), truth).groups is None


def test_group_overrides_the_search_and_none_ends_it(flat):
    folder, table, truth = flat
    table = table.assign(patient=list(truth.values()), eye=np.arange(96) // 2)
    assert len(set(settled(read(folder, labels=table, group="eye"), truth).groups)) == 48
    declined = settled(read(folder, labels=table, group="none"), truth)
    assert (declined.groups, declined.independent, grouping_warning(declined)) == (None, True, None)


def test_blank_groups_are_left_out_unless_the_user_keeps_them(flat):
    folder, table, truth = flat
    table = table.assign(lesion_id=[f"L{it}" if it > 3 else "" for it in truth.values()])
    dataset = read(folder, labels=table)
    assert (len(dataset), set(reasons(dataset).values())) == (80, {"its group is empty"})
    assert "--keep-ungrouped" in dataset.notes[-1]
    assert len(set(read(folder, labels=table, group="lesion_id", keep_ungrouped=True).groups)) == 20 + 16


def test_a_patient_above_the_study_folders_that_a_table_names(tmp_path):
    truth, _ = layout("part{visit}/patient{p:05}/study1/{side}.png", 6, 4)
    studies = {name.rpartition("/")[0]: "ab"[it % 2] for name, it in truth.items()}
    table = pd.DataFrame({"path": list(studies), "label": list(studies.values())})
    assert same_partition(read(pictures(tmp_path, *truth), labels=table), truth)


def test_a_dicom_id_that_names_one_view(tmp_path):
    truth = {f"{'ab'[row // 2 % 2]}/{row}.dcm": row // 2 for row in range(24)}
    for row, name in enumerate(truth):
        view = f"Mass_P_{row // 2:05}_LEFT_{('CC', 'MLO')[row % 2]}"
        dicom(tmp_path / name, np.zeros((8, 8), np.int16), PatientID=view, StudyInstanceUID=f"1.{row}")
    dataset = settled(read(tmp_path), truth)
    assert same_partition(dataset, truth)
    assert "Mass" not in repr(dataset)


@pytest.mark.parametrize(("issuers", "patients"), [(["A", "B", "A"], 3), (["A", "B", ""], 2)])
def test_one_id_under_two_issuers(tmp_path, issuers, patients):
    for row, (patient, issuer) in enumerate([*(("7", it) for it in issuers), ("8", "A")]):
        tags = {"PatientID": patient, "IssuerOfPatientID": issuer, "StudyInstanceUID": f"1.{row}"}
        dicom(tmp_path / "ab"[row % 2] / f"{row}.dcm", np.zeros((8, 8), np.int16), **tags)
    assert len(set(read(tmp_path).groups)) == patients


def test_classes_of_one_group_each_are_not_trained_on(flat):
    folder, table, _ = flat
    with pytest.raises(FoldwiseError, match="Each class comes from one group"):
        require_learnable(read(folder, labels=table.assign(who=table.label), label="label", group="who"))


def test_spellings_of_a_patient():
    assert len({patient_key(it) for it in ("P001", "p-1", " P 01", "Ｐ＿1")}) == 1
    assert patient_key("123-45-678") == patient_key("0012345678") == patient_key("12345678.0")
    assert len({patient_key(it) for it in ("1-23", "12-3", "123", "1230", "A123")}) == 5


@pytest.mark.parametrize(
    "reason",
    [
        'its row could mean several files: "SECRET"',
        'its data file "SECRET.raw" is missing; copy it',
        "damaged (SECRET)",
    ],
)
def test_reasons_are_counted_without_names(reason):
    assert "SECRET" not in exclusion_kind(reason)
