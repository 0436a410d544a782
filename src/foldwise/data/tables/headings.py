"""What a column's heading says of it, in English or Chinese."""

import re

import pandas as pd

from foldwise.names import has_word, heading_key, words

_NUMBER = r"(?:ids?|no|nr|num|number|code|key|uid|name|index|identifier|barcode|hash|编号|编码|序号|号码|号|姓名)"
_PERSON = "patient|subject|participant|患者|病人|病患|受试者"
PERSON = re.compile(
    rf".*(?:{_PERSON}){_NUMBER}+"
    rf"|(?:id|anon|anonymi[sz]ed)?(?:{_PERSON}|pat|subj|person|individual|donor|animal|mouse){_NUMBER}*"
    rf"|(?:pt|sub|anon){_NUMBER}+|pid|mrn|(?:medicalrecord|hospital|admission|nhs)(?:no|number)"
    rf"|(?:住院|门诊|病历|病案|登记|就诊卡?|身份证){_NUMBER}+|姓名"
)
_PART = (
    "case|lesion|nodule|study|studyinstance|exam|examination|visit|encounter|accession|series|seriesinstance|scan|"
    "slide|wsi|smear|specimen|biopsy|video|clip|group|病例|病灶|结节|检查|切片|标本|视频"
)
PART_OF_PERSON = re.compile(rf"(?:{_PART})(?P<numbered>{_NUMBER}*)|(?:病理|影像|超声|放射)编?号")

# Chinese has no spaces, so its words are sought anywhere in a heading.
FILE_WORDS = {"file", "filename", "filepath", "path", "image", "img", "imageid", "scan", "文件", "图像", "图片", "路径"}
ID_WORDS = FILE_WORDS | {"id", "name", "uid", "编号"}
MASK_WORDS = {"mask", "masks", "segmentation", "掩膜", "掩码"}
BOX_WORDS = {"x", "y", "xmin", "ymin", "xmax", "ymax", "x1", "y1", "x2", "y2", "bbox", "box"}
LABEL_WORDS = {
    *("label", "labels", "class", "classes", "classification", "dx", "diagnosis", "target", "category"),
    *("finding", "findings", "outcome", "pathology", "标签", "类别", "诊断", "分类", "病理", "良恶性"),
}
DIAGNOSIS_WORDS = {"diagnostic", "diagnoses", "diag", "diagnose", "diagnostico"}  # the label, unless another is
LESSER_LABEL_WORDS = {
    *("grade", "stage", "result", "choice", "status", "disease", "truth", "histology", "histopathology", "subtype"),
    *("malignancy", "condition", "结果", "分级", "分型", "分期", "病种", "疾病", "结论"),
}
PLACE_WORDS = {"region", "area", "localisation", "anatomy", "anatomical", "organ", "body", "区域"}
SERIAL_WORDS = {"index", "serial", "row", "unnamed", "序号"}
# What describes a patient, or how a picture was taken, and so is neither a patient nor the label.
ATTRIBUTE_WORDS = {
    *("age", "sex", "gender", "race", "ethnicity", "weight", "height", "bmi", "size", "count", "date", "time", "year"),
    *("male", "female"),
    *("side", "laterality", "lateral", "view", "plane", "position", "location", "localization"),
    *("magnification", "zoom", "spacing"),
    *("site", "center", "centre", "clinic", "hospital", "institution", "scanner", "device", "manufacturer", "dataset"),
    *("annotator", "reader", "operator", "doctor", "fold", "slice", "frame", "width", "pixel", "created", "updated"),
    *("年龄", "性别", "身高", "体重", "大小", "日期", "时间", "部位", "位置", "切面", "体位", "侧别", "左右", "倍数"),
    *("医院", "中心", "科室", "设备", "医生", "医师"),
}
SEXES_SIDES_AND_VIEWS = {
    *("m", "f", "male", "female", "男", "女", "unknown", "l", "r", "left", "right", "左", "右", "od", "os"),
    *("ap", "pa", "frontal", "lateral", "cc", "mlo", "axial", "coronal", "sagittal"),
}
SOURCE_WORDS = re.compile(
    r"\b(clinic|hospital|cent(er|re)|site|source|data ?set|database|cohort|collection|institut\w*|lab|laboratory|"
    r"scanner|device|camera|machine|manufacturer|vendor|batch|origin|country|attribution)s?\b|"
    r"医院|院区|中心|来源|设备|机构|机型|仪器|厂家|厂商|批次"
)
# What else a source's heading may say. "Hospital stay", "tumour site" and "center x" are no sources.
BESIDE_A_SOURCE = re.compile(
    r"\b(id|code|name|key|of|the|data|image|imaging|study|trial|medical|clinical|acquisition|recruiting|referring|"
    r"scan|scanning|ct|mri?|us|ultrasound|pet|x ?ray|stain|staining|model|make|brand|type|s|no|nr|number|\d+)\b|"
    r"名称|编号|代码|型号|品牌|类型|数据|图像|检查|研究|扫描|超声|就诊|医疗|所在|所属|染色|ct|mri?|号"
)
PARTS_OF_THE_BODY = re.compile(
    r"\b(left|right|upper|lower|head|neck|face|scalp|back|trunk|chest|abdomen|pelvis|arm|leg|hand|foot|hip|knee|skin|"
    r"oral|tongue|lung|liver|brain|breast|kidney|bone|spine|colon|rectum|stomach|\w*[ar]ynx|\w*ntal|primary)\b|[左右]|部$"
)


def bare_key(heading: str) -> str:
    """Without a remark in brackets."""
    return heading_key(re.sub(r"[(（].*", "", heading))


def names_person(heading: str) -> bool:
    return bool(PERSON.fullmatch(bare_key(heading)))


def names_group(heading: str) -> bool:
    """A patient, or something of one patient: a lesion, an examination, a slide."""
    return names_person(heading) or bool(PART_OF_PERSON.fullmatch(bare_key(heading)))


def names_label(heading: str) -> bool:
    return has_word(heading, LABEL_WORDS) and not names_group(heading) and not has_word(heading, ATTRIBUTE_WORDS)


def source_columns(table: pd.DataFrame) -> list[str]:
    """Those whose heading says that they name a hospital, a device or a batch. A "site" may be of the body."""

    def is_source(heading: str) -> bool:
        said = " ".join(words(heading))
        if not SOURCE_WORDS.search(said) or BESIDE_A_SOURCE.sub("", SOURCE_WORDS.sub("", said)).strip():
            return False
        values = {" ".join(words(it)) for it in set(table[heading])}
        is_of_the_body = said in ("site", "origin") and 4 * sum(
            map(bool, map(PARTS_OF_THE_BODY.search, values))
        ) >= len(values)
        return not (is_of_the_body or names_person(heading) or values <= {"", "yes", "no", "true", "false", "是", "否"})

    return list(filter(is_source, map(str, table)))


def is_usual_heading(cell: str) -> bool:
    found = words(cell)
    if not cell.isascii() and len(cell) <= 4 and has_word(cell, ID_WORDS | LABEL_WORDS | SERIAL_WORDS):
        return True
    return bool(found) and (set(found) <= ID_WORDS | LABEL_WORDS | {"split"} or names_group(cell))
