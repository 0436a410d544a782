"""One cell of a table: a gap, a number with its unit, or a grade."""

import re
from collections.abc import Collection
from typing import NamedTuple

from foldwise.names import MISSING, folded, words
from foldwise.targets.scales import NUMBER, ROMAN

GAP = re.compile(
    r"[-‐–—―.…_?/\\*]*|n[./ ]?[adkr]\.?|<na>|nat|unk|unkn|tbd|[cp]?[tnmg]x|#[a-z/0]+[!?]?|pending|awaited|refused|"
    r"declined|unavailable|undetermined|un(specified|recorded|reported|tested)|no (data|info(rmation)?|record|answer)|"
    r"(data )?not[ _-]?(yet )?(available|applicable|known|done|recorded|reported|assessed|tested|measured|stated|given|"
    r"specified|performed|documented|evaluated|collected|provided|examined|determined|obtained|asked)|"
    r"(unknown|missing)[ _/](data|value|not .*)|(do not|don't) know|"
    r"未(查|做|检|测|检查|检测|测量|记录|提供|填|填写|行|评估|报告)|不(明|清|清楚|适用)|无(记录|资料|数据)|"
    r"缺失?|暂无|暂缺|待(定|查|回报)|拒(绝|查)|空"
)
BOUND = re.compile(r"^(?:[<>≤≥≦≧~≈]=?|约|[大小]于) ?|(?:\+|以[上下]|左右| old|(?<=y)[./]o\.?)$")  # ">90" counts as 90
# What statistics packages and registries write for "unknown". It is a gap only where it lies far from the rest.
CODE = re.compile(r"-?(?:9+(?:\.9+)?|9+[78]|8{2,}|7{2,})|-1")
# Among amounts these are results, and no gaps, but nothing says how much.
RESULTS = re.compile(
    r"neg(ative)?|pos(itive)?|(ab)?normal|high|low|raised|elevated|large|small|trace|absent|never|nil|undetectable|"
    r"(not )?detected|below .*|above .*|阴性|阳性|正常|异常|[偏升][高低]|未检出|未见"
)
SIGNS = {"-": 0, "neg": 0, "negative": 0, "阴性": 0, "±": 0.5, "+/-": 0.5, "+-": 0.5, "trace": 0.5}
# The answers to one question, each in its usual spellings.
SYNONYMS = (
    ("m male man 男 男性", "f female woman 女 女性"),
    ("yes y true 是 有", "no n false 否 无"),
    ("positive pos + (+) 阳性", "negative neg - (-) 阴性"),
    ("left l lt 左 左侧", "right r rt 右 右侧", "bilateral both 双侧"),
)
MOST_OTHER_ANSWERS = 3  # such as "other" and "equivocal"
GRADE = re.compile(
    r"(?:(?P<scale>y?[cp]?[tnm]|[gf]|kl|[tl]r|grade|stage|class|ecog|nyha|asa|who|(?:[bptl]i|o|lung)-? ?rads)[- ]?)?"
    r"(?P<number>10|\d|vi{1,3}|i[vx]|v|i{1,3}) ?(?P<letter>[a-d]?)\+?[类级期度]?"
)
FRACTION, YEARS = "fraction", "years"
# For each kind of quantity, each unit's size and spellings. The first spelling is the one that is shown.
UNITS: dict[str, dict[float, str]] = {
    "length": {
        1e-3: "μm um micron microns 微米",
        1: "mm millimeter millimeters millimetre millimetres 毫米",
        10: "cm centimeter centimeters centimetre centimetres 厘米 公分",
        25.4: "inches inch in",
        1e3: "m meters metres 米",
    },
    "area": {1: "mm2 平方毫米", 100: "cm2 平方厘米", 1e6: "m2"},
    "volume": {1e-3: "mm3 μl ul 立方毫米", 1: "ml cc cm3 毫升 立方厘米", 100: "dl", 1e3: "l 升"},
    "mass": {
        1e-12: "pg",
        1e-9: "ng",
        1e-6: "μg ug mcg",
        1e-3: "mg 毫克",
        1: "g grams 克",
        453.59237: "lb lbs pounds",
        500: "斤",
        1e3: "kg kgs 公斤 千克",
    },
    "time": {
        1 / 24: "hours hour h hr hrs 小时",
        1: "days day d 天 日",
        7: "weeks week w wk wks 周",
        30.4375: "months month mo mos 月 个月",
        365.25: "years year y yr yrs yo 岁 周岁 年",
    },
    "substance": {1e-9: "pmol", 1e-6: "nmol", 1e-3: "μmol umol", 1: "mmol"},
    "activity": {1e-6: "μu uu μiu uiu", 1e-3: "mu miu", 1: "u iu", 1e3: "ku kiu"},
    "Celsius": {1: "°c"},  # no factor converts one to the other
    "Fahrenheit": {1: "°f"},
    "pressure": {1: "mmhg", 7.50062: "kpa"},
    "share": {1: "% percent pct", 100: FRACTION},
}
_KNOWN = {
    spelling: (kind, size, spellings.split()[0])
    for kind, sizes in UNITS.items()
    for size, spellings in sizes.items()
    for spelling in spellings.split()
}
# At the end of a heading, these are as likely to be something else: "birth_year", "ejection fraction", "vitamin D".
NO_UNIT_IN_A_HEADING = {"in", "cc", "day", "week", "month", "year", "hour", "hr", "mu", FRACTION, *"dghlmuwy日月年周"}
CAPITAL_IN_A_UNIT = re.compile(r"(?<![a-z])(?:[mdµμu]L|[mkµμu]I?U|mmHg|kPa)(?![a-z])")  # starts no new word
AGE = re.compile(r"\bage\b|年龄")


class Quantity(NamedTuple):
    number: str  # as written, since only the whole column can tell what a comma means
    unit: str
    is_bound: bool


def is_gap(cell: str) -> bool:
    return (key := folded(cell)) in MISSING or bool(GAP.fullmatch(key.strip("[]() ")))


def synonyms(keys: Collection[str]) -> dict[str, str]:
    """Each other spelling, if these are all answers to one question or hold two. So "M" beside "B" is not "male"."""
    for answers in ([it.split() for it in question] for question in SYNONYMS):
        others = set(keys).difference(*answers)
        has_two = sum(not set(keys).isdisjoint(it) for it in answers) > 1
        # Beside "++", "+" is a grade, and among many letters "M" and "F" are only codes.
        if not others or (has_two and len(others) <= MOST_OTHER_ANSWERS and not any("+" in it for it in others)):
            return {it: key for key in reversed(list(keys)) for answer in answers if key in answer for it in answer}
    return {}


def quantity(cell: str, heading: str) -> Quantity | None:
    text = re.sub(r"(?<!\d)\.(?=\d)", "0.", re.sub("^[−–]", "-", folded(cell)))
    if not (found := NUMBER.fullmatch(BOUND.sub("", text))) or re.search(r"\d\d|[014-9]", found["unit"] or ""):
        return None
    if re.search(r"e[-+]?(\d{3}|[3-9]\d)|\d{30}", found["number"]):  # an id, as no measurement is that large
        return None
    unit = usual_unit((found["unit"] or "").rstrip("."))
    # DICOM writes six months as 006M.
    return Quantity(found["number"], "months" if unit == "m" and is_age(heading) else unit, found[0] != text)


def is_age(heading: str) -> bool:
    return bool(AGE.search(" ".join(words(heading))))


def usual_unit(unit: str) -> str:
    return "/".join(_KNOWN[key][2] if (key := it.replace("^", "")) in _KNOWN else it for it in unit.split("/"))


def unit_in_heading(heading: str) -> str:
    """As in "size (mm)", "size_mm", "psa_ng_ml" and "Ki67 %"."""
    if "%" in folded(heading):
        return "%"
    for remark in re.findall(r"[(\[](?:in |单位:?)?([^()\[\]]+)[)\]]", folded(heading)):
        kinds = [_KNOWN.get(it, ("",))[0] for it in remark.replace("^", "").split("/")]
        if all(kinds) or kinds[1:] == ["volume"]:  # whatever is counted, as in 10^9/L
            return usual_unit(remark)
    spaced = " ".join(words(CAPITAL_IN_A_UNIT.sub(lambda it: it[0].lower(), heading)))
    *before, last = ["", *re.findall(r"[a-zμ]+[23]?|[^\W\da-z_]+", spaced)] + [""] * (not heading)
    if last in _KNOWN and before and before[-1] in _KNOWN and before[-1] != "in":
        return usual_unit(f"{before[-1]}/{last}")
    return usual_unit(last) if last in _KNOWN and last not in NO_UNIT_IN_A_HEADING else ""


def without_unit(heading: str) -> str:
    """Equal for "Size (mm)" and "size_cm". A lone letter stays, as it may be no unit."""
    kept = [it for it in words(heading.lower()) if it not in _KNOWN or (len(it) == 1 and it.isascii())]
    return "".join(kept) or heading


def conversion(unit: str, into: str) -> float | None:
    """How many of `into` make one `unit`, if that is known."""
    if unit == into:
        return 1.0
    own, other = ([_KNOWN.get(it, (it, 1, it)) for it in each.split("/")] for each in (unit, into))
    if [it[0] for it in own] != [it[0] for it in other]:
        return None
    factor = own[0][1] / other[0][1]
    for mine, theirs in zip(own[1:], other[1:], strict=True):
        factor *= theirs[1] / mine[1]
    return factor


def grade(cell: str) -> tuple[str, float] | None:
    """The scale's name, if the cell gives one, and the place on it: 4a, T2, IIIb, BI-RADS 4B, "++" or "2+"."""
    key = re.sub("[−–—]", "-", folded(cell)).strip("() ")
    if key in SIGNS or re.fullmatch(r"\++", key):
        return "", SIGNS.get(key, len(key))
    if not (found := GRADE.fullmatch(key)):
        return None
    number = ROMAN.index(found["number"]) + 1 if found["number"] in ROMAN else int(found["number"])
    scale = re.sub(r"^y?[cp]?(?=[tnm]$)|\W", "", found["scale"] or "")
    return scale, number + " abcd".index(found["letter"] or " ") / 5
