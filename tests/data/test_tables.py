import csv
import re
import shlex

import openpyxl
import pandas as pd
import pytest
from data.writers import labels_of, pictures, read, reasons
from hypothesis import given
from hypothesis import strategies as st

from foldwise.errors import FoldwiseError

NAMES = [f"scans/{number:03}.png" for number in range(1, 7)]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return pictures(tmp_path_factory.mktemp("images"), *NAMES)


@pytest.fixture
def with_table(images, tmp_path):
    def read_with(text, data=images, saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_as))
        return read(data, labels=tmp_path / "t.csv", **options)

    return read_with


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@given(
    labels=st.lists(st.sampled_from(["NA", "None", "001", "1", "恶性", "a, b", 'x;"y"', "é"]), min_size=6, max_size=6),
    form=st.sampled_from([",", ";", "\t", "xlsx"]),
    id_form=st.sampled_from(["{}", "{}.png", "{}.JPG", "scans/{}", "scans\\{}.png", "C:\\data\\scans\\{}.png", " {} "]),
    header=st.sampled_from(
        [("file", "label", "patient"), (" Image ID", "DIAGNOSIS ", "Patient"), ("图像", "标签", "patient")]
    ),
    title=st.sampled_from([[], [["Study 7"], []], [["Exported", "2024-01-01"], ["", "", ""]]]),
    rows=st.permutations(range(6)),
    columns=st.permutations(range(3)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_table_reads_back_the_same_in_every_form(
    images, tmp_path_factory, labels, form, id_form, header, title, rows, columns, encoding
):
    path = tmp_path_factory.mktemp("table") / ("t.xlsx" if form == "xlsx" else "t.csv")
    cells = [header, *((id_form.format(f"{row + 1:03}"), labels[row], f"0{row // 2}") for row in rows)]
    lines = [*title, *([row[column] for column in columns] for row in cells)]
    lines.insert(-2, [])
    if form == "xlsx":
        workbook(path, labels=lines)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=form).writerows(lines)
    dataset = read(images, labels=path, group="patient")
    assert (dataset.ids, dataset.labels, dataset.excluded) == (tuple(NAMES), tuple(labels), ())
    assert dataset.groups == ("00", "00", "01", "01", "02", "02")


def test_excel_numbers_and_merged_cells(images, tmp_path):
    book = workbook(tmp_path / "t.xlsx", labels=[["id", "label", "patient"], [1.0, 1.0, 7.0], [2.0, 0.0, None]])
    book["labels"].merge_cells("C2:C3")
    book.save(tmp_path / "t.xlsx")
    dataset = read(images, labels=tmp_path / "t.xlsx", group="patient")
    assert (labels_of(dataset), dataset.groups) == ({NAMES[0]: "1", NAMES[1]: "0"}, ("7", "7"))


def test_sheets(images, tmp_path):
    first, second = [["id", "label"], ["001", "a"]], [["id", "label"], ["001", "b"]]
    workbook(tmp_path / "one.xlsx", about=[["Read me"], ["Labels follow"]], labels=first)
    workbook(tmp_path / "two.xlsx", first=first, second=second)
    assert read(images, labels=tmp_path / "one.xlsx").labels == ("a",)
    assert read(images, labels=tmp_path / "two.xlsx", sheet="second").labels == ("b",)
    with pytest.raises(FoldwiseError, match="--sheet first"):
        read(images, labels=tmp_path / "two.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        "001,a\n002,b\n",
        "sep=;\nid;label\n001;a\n002;b\n",
        "Datei,Befund\n001,a\n002,b\n",
        ",image,class_id,class_name\n1,002,1,b\n2,001,0,a\n",
        "image,age,label,label_source\n001,2,a,x\n002,1,b,x\n",
        "image,seen,label\n001,2024/03/04,a\n002,2024/03/05,b\n",
        '"id"\t"label"\n"r1"\t"001"\t"a"\n"r2"\t"002"\t"b"\n',
        "image,a,b,unk\n001,1.0,0.0,0.0\n002,0.0,1.0,0.0\n",
        "id,label\n001,a\nid,label\n002,b\n002.png,B\n",
    ],
)
def test_obvious_columns_need_no_flags(with_table, text):
    assert labels_of(with_table(text)) == {NAMES[0]: "a", NAMES[1]: "b"}


def test_spellings_of_one_class(with_table):
    dataset = with_table("id,label\n001,Mel\n002,mel \n003,mel\n004,1.0\n005,1\n006,nv\n", classes=("MEL", "1"))
    assert dataset.labels == ("mel", "mel", "mel", "1", "1")
    assert 'The labels "Mel" and "mel" are one class, "mel".' in dataset.notes
    assert reasons(dataset) == {NAMES[5]: "its class is not among --classes"}


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_other_encodings_are_named_not_guessed(with_table, encoding):
    text = "文件名,诊断\n001,良性\n002,恶性\n"
    assert with_table(text, saved_as=encoding, encoding=encoding).labels == ("良性", "恶性")
    with pytest.raises(FoldwiseError, match="--encoding"):
        with_table(text, saved_as=encoding)


def test_every_mismatch_is_listed(with_table):
    text = "id,label,patient\n001,a,p\n002,,p\n003,a,\n004,a,q\nscans/004.png,b,q\n005,b,N/A\n099,a,r\n,a,r\n"
    dataset = with_table(text, group="patient")
    assert dataset.ids == (NAMES[0],)
    assert reasons(dataset) == {
        NAMES[1]: "its label is empty",
        NAMES[2]: "its group is empty",
        NAMES[3]: 'it has different labels: "a" and "b"',
        NAMES[4]: 'its group is "N/A"',
        NAMES[5]: "it has no row in the label table",
        "099": "its row has no file",
        "line 9": "its row has no id",
    }


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,dx,dx_type\n001,a,x\n002,b,x\n", {}, 'both "dx" and "dx_type" could be the label. .* --label dx\\.'),
        ("left,right,label\n001.png,002.png,a\n", {}, '"left" and "right" could be the file name.*--id left'),
        ("id,label\n001,a\n", {"label": "lable"}, 'no column "lable".*--label one of "id" and "label"'),
        ("id,label,label\n001,a,b\n", {"label": "label"}, "two different columns"),
        ("id,label,clinic\n001,,x\n002,,y\n", {}, '"label" is empty'),
        ("image,age,label\nother,1,a\nset,2,b\n", {}, "no row names a sample"),
        ("id,label\n001,a\n002,b, c\n003,a\n", {}, "line 3 has more cells"),
        ('id,label\n001,"a\n002,b\n', {}, "quote"),
        ("id,label\n", {}, "no rows"),
        ("id,label\n001,a\n", {"encoding": "klingon"}, "not a known text encoding"),
        ("id,label,fold\n001,a,0\n", {"split_column": "fold"}, "train, val and test"),
    ],
)
def test_what_is_ambiguous_or_wrong_gets_a_message(with_table, text, options, message):
    with pytest.raises(FoldwiseError, match=message):
        with_table(text, **options)


def test_a_split_column(with_table):
    text = "id,label,set\n001,a,Train\n002,b,validation\n003,a,test\n004,b,\n"
    dataset = with_table(text)
    assert dataset.parts == ("train", "val", "test")
    assert "none of the train" in reasons(dataset)[NAMES[3]]
    pooled = with_table(text, ignore_split=True)
    assert (len(pooled), pooled.parts) == (4, None)


def test_ids_that_differ_only_slightly_stay_apart(with_table, tmp_path):
    data = pictures(tmp_path / "d", "1.png", "001.png", "1.2.png", "1.20.png")
    dataset = with_table("id,label\n001,a\n1,b\n1.2,c\n1.20,d\n01,e\n", data)
    assert labels_of(dataset) == {"001.png": "a", "1.png": "b", "1.2.png": "c", "1.20.png": "d"}
    assert list(reasons(dataset)) == ["01"]


def test_a_name_in_two_folders_is_never_guessed(with_table, tmp_path):
    data = pictures(tmp_path / "d", "x/a.png", "y/a.png", "x/b.png", "x/c.png")
    dataset = with_table("file,label\na.png,1\nb.png,0\ny/c.png,1\n", data)
    assert dataset.ids == ("x/b.png",)
    assert reasons(dataset)["a.png"].startswith('its row could mean several files: "x/a.png" and "y/a.png"')


def test_rows_of_a_sibling_folder_do_not_claim_files(with_table, tmp_path):
    data = pictures(tmp_path / "train", "a.png", "b.png")
    assert labels_of(with_table("file,label\ntrain/a.png,1\ntest/a.png,0\ntest/b.png,0\n", data)) == {"a.png": "1"}


def test_a_lost_file_does_not_claim_a_folder_of_its_name(with_table, tmp_path):
    data = pictures(tmp_path / "d", "0/5.png", "1/6.png", "1/7.png")
    assert labels_of(with_table("id,label\n1,x\n5,a\n6,b\n", data)) == {"0/5.png": "a", "1/6.png": "b"}


def test_rows_that_name_folders_label_and_group_their_files(with_table, tmp_path):
    data = pictures(tmp_path / "d", "1/1.png", "1/2.png", "2/1.png", "2/3.png")
    dataset = with_table("patient,label\n1,a\n2,b\n3,c\n", data)
    assert (dataset.labels, dataset.groups) == (tuple("aabb"), tuple("1122"))


def test_a_label_column_is_not_taken_for_the_id(with_table, tmp_path):
    data = pictures(tmp_path / "d", "a/x.png", "b/y.png")
    with pytest.raises(FoldwiseError, match="no row names a sample"):
        with_table("file,label,clinic\nother,a,1\nset,b,2\n", data)


def test_ham10000(real_data):
    dataset = read(real_data / "ham10000/images", labels=real_data / "ham10000/mel-nv-2000.csv", label="dx")
    assert (dataset.labels.count("mel"), dataset.labels.count("nv"), len(dataset.excluded)) == (1000, 1000, 8015)
    assert (dataset.group_origin, len(set(dataset.groups))) == ('column "lesion_id"', 1564)


def test_wanted_classes_tell_which_column_is_the_label(with_table):
    rows = [f"{name},{('histo', 'follow_up')[row < 3]},{('mel', 'nv')[row % 2]}" for row, name in enumerate(NAMES)]
    text = "\n".join(["file,dx_type,dx", *rows])
    with pytest.raises(FoldwiseError, match="could be the label"):
        with_table(text)
    assert with_table(text, classes=("mel", "nv")).labels == ("mel", "nv") * 3


def test_files_that_the_table_labels_are_samples_whatever_their_names(with_table, tmp_path):
    data = pictures(tmp_path / "d", "band_1.png", "band_2.png", "seg_1.png", "band_1_mask.png")
    dataset = with_table("file,label\nband_1,band\nband_2,band\nseg_1,seg\n", data)
    assert (dataset.ids, dataset.excluded) == (("band_1.png", "band_2.png", "seg_1.png"), ())


def test_a_series_follows_the_index_of_the_frame(images):
    frame = pd.DataFrame({"path": [str(images / name) for name in NAMES]})
    labels, shuffled = pd.Series(list("abcdef")), frame.iloc[[4, 2, 5, 0]]
    dataset = read(shuffled, labels=labels, group=labels.str.upper())
    assert labels_of(dataset) == {"005.png": "e", "003.png": "c", "006.png": "f", "001.png": "a"}
    assert dataset.groups == tuple("ECFA")
    with pytest.raises(FoldwiseError, match="index does not fit"):
        read(shuffled, labels=labels[:4])


@pytest.mark.parametrize(
    "labels", ["3+3;3+4;4+3", "benign, solid;benign, cystic;malignant, solid", "0;0.5;1", "no;no mass;cyst"]
)
def test_classes_with_signs_in_their_names_are_classes(images, labels):
    labels = labels.split(";") * 2
    assert read(images, labels=pd.DataFrame({"id": NAMES, "label": labels})).labels == tuple(labels)


def saved(folder, **tables):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return tuple(folder / f"{name}.csv" for name in tables)


@pytest.mark.parametrize("order", [1, -1])
def test_labels_in_one_table_and_patients_in_another(images, tmp_path, order):
    about = "File,Patient ID\n" + "".join(f"scans/00{it}.png,P{(it + 1) // 2}\n" for it in (6, 5, 4, 3, 2, 1))
    tables = saved(tmp_path, truth="image,a,b,c\n001,1,0,0\n002,0,1,0\n003,0,0,1\n005,1,0,0\n", about=about)
    dataset = read(images, labels=tables[::order])
    assert (dataset.labels, dataset.groups) == (tuple("abca"), ("P1", "P1", "P2", "P3"))
    assert reasons(dataset) == dict.fromkeys([NAMES[3], NAMES[5]], "it has no row in the label table")


def test_a_table_of_patients_joins_a_table_of_files(images, tmp_path):
    files = "file,patient\n001.png,70\n002.png,70\n003.png,80\n004.png,90\n"
    dataset = read(images, labels=saved(tmp_path, patients="Patient,dx\n080,b\n070,a\n090,a\n", files=files))
    assert dataset.labels == tuple("aaba")
    assert [it.lstrip("0") for it in dataset.groups] == ["70", "70", "80", "90"]


def test_a_table_for_each_part(images, tmp_path):
    tables = saved(tmp_path, train="001,a\n002,b\n003,a\n", val_labels="004,b\n", test="005,a\n003,b\n")
    dataset = read(images, labels=tables)
    assert (dataset.labels, dataset.parts) == (tuple("abba"), ("train", "train", "val", "test"))
    assert "different labels" in reasons(dataset)[NAMES[2]]


@pytest.mark.parametrize("named", [False, True])
def test_tables_inside_the_parts_are_all_read(tmp_path, named):
    pictures(tmp_path, "train/1.png", "train/2.png", "test/1.png", "test/2.png")
    (table,) = saved(tmp_path / "train", _classes="filename, a, b\n1.png, 1, 0\n2.png, 0, 1\n")
    saved(tmp_path / "test", _classes="filename, a, b\n1.png, 0, 1\n2.png, 1, 0\n")
    dataset = read(tmp_path, labels=(table,) * named)
    assert labels_of(dataset) == {"test/1.png": "b", "test/2.png": "a", "train/1.png": "a", "train/2.png": "b"}


@pytest.mark.parametrize(
    "exported",
    [
        "/data/upload/3/0a1b2c3d-scan ({}).png",
        "/data/upload/3/0a1b2c3d-scan_{}.png",
        "https://example.org/bucket/scan%20({}).png?Expires=1&Key=a/b",
        "/data/local-files/?d=project/x/scan%20%28{}%29.png",
        "123e4567-e89b-12d3-a456-426614174000_scan ({}).png",
    ],
)
def test_ids_as_annotation_tools_export_them(with_table, tmp_path, exported):
    data = pictures(tmp_path / "d", "x/scan (1).png", "x/scan (2).png")
    text = f"id,image,label\n1,{exported.format(2)},b\n2,{exported.format(1)},a\n"
    assert with_table(text, data).labels == ("a", "b")


def test_one_id_in_several_folders(with_table, tmp_path):
    data = pictures(tmp_path / "d", *(f"{view}/{exam}.png" for view in ("axial", "coronal") for exam in (1, 2)))
    with pytest.raises(FoldwiseError, match=r"in each of several places.*--case id --view folder"):
        with_table("id,label\n1,a\n2,b\n", data)
    dataset = with_table("id,label\n1,a\n2,b\n", data, group="id")
    assert (dataset.labels, dataset.groups) == (tuple("abab"), tuple("1212"))
    told = with_table("id,plane,label\n1,coronal,a\n1,axial,b\n", data)
    assert labels_of(told) == {"axial/1.png": "b", "coronal/1.png": "a"}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A folder of 60 pictures, and the start of their table."""
    rows = pd.Series(range(60))
    table = pd.DataFrame({"file": rows.map("x{}.png".format), "序号": rows + 1, "Alter": 30 + rows % 25})
    return pictures(tmp_path_factory.mktemp("many"), *table.file), table.assign(性别=["男", "女"] * 30), rows


def test_the_label_is_known_by_a_chinese_heading_or_by_its_cells(many):
    folder, table, rows = many
    classes = ["良性", "恶性", "恶性"] * 20
    for heading in ("病理结果", "Befund"):
        dataset = read(folder, labels=table.assign(病理号=rows + 900, **{heading: classes}))
        assert labels_of(dataset) == dict(zip(table.file, classes, strict=True))
    with pytest.raises(FoldwiseError, match="looks like a label"):
        read(folder, labels=table)


@pytest.mark.parametrize(
    "columns",
    [
        {'Tumour "kind" (% of $)': list("abc") * 20, "Smoker": ["yes", "no"] * 30},
        {
            "Mass": ["1", "", "", ""] * 15,
            "Pleural Effusion": ["", "1", "1", "", "", "-1"] * 10,
            "Edema": ["", "1", "0", "0"] * 15,
        },
    ],
)
def test_a_suggestion_works_when_pasted(many, columns):
    folder, table, _ = many
    with pytest.raises(FoldwiseError) as refusal:
        read(folder, labels=table.assign(**columns))
    suggested = re.findall(r'--(label|relabel) ("[^"%$]*"|\w+)', str(refusal.value))
    options = {name: shlex.split(value)[0] for name, value in suggested}
    assert options["label"].split()[0] in ("Tumour", "Pleural")
    assert len(read(folder, labels=table.assign(**columns), **options).classes) > 1


def test_many_blank_labels_need_a_meaning(many):
    folder, table, _ = many
    table = table.assign(label=["", "", "", "1.0", "0.0", "-1.0"] * 10)
    with pytest.raises(FoldwiseError, match=r"blank for 30 of 60.*--relabel"):
        read(folder, labels=table)
    dataset = read(folder, labels=table, relabel="=0,-1=")
    assert (dataset.labels.count("0"), dataset.labels.count("1"), len(dataset.excluded)) == (40, 10, 10)
    with pytest.raises(FoldwiseError, match="OLD=NEW"):
        read(folder, labels=table, relabel="0")


def test_exclusions_that_change_the_question_stop_the_run(many):
    folder, table, rows = many
    table = table.assign(label=list("abc") * 20)
    vanishing = table.assign(file=table.file.where(table.label != "c", "lost" + table.file))
    with pytest.raises(FoldwiseError, match=r'All 20 samples of the class "c".*no file.*--classes a,b'):
        read(folder, labels=vanishing)
    assert len(read(folder, labels=vanishing, classes=("a", "b"))) == 40
    assert len(read(folder, labels=vanishing, accept_exclusions=True)) == 40
    ungrouped = table.assign(patient=rows.astype(str).where((table.label != "b") | (rows < 15), ""))
    with pytest.raises(FoldwiseError, match=r'15 of the 20 samples of the class "b".*--keep-ungrouped'):
        read(folder, labels=ungrouped)
    partly_fetched = table.assign(file=table.file.where(rows < 15, "lost" + table.file))
    assert len(read(folder, labels=partly_fetched)) == 15
