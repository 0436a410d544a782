"""Outcomes as registries give them. A label is its time, with "+" after it if it is censored."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats
from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, flag, folded, has_word, heading_key, listed, quoted, spelling_key, words
from foldwise.targets.parsing import MEASUREMENT, Guess, LabelTable, Parsed
from foldwise.targets.scales import NUMBER, measurements
from foldwise.words import later

MARKED = dict.fromkeys(("1", "true", "yes", "y", "是", "有"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "否", "无"), False
)
NAMED = dict.fromkeys(
    (
        *("event", "dead", "died", "death", "deceased", "expired", "recurrence", "recurred", "relapse", "relapsed"),
        *("progression", "progressed", "recurred/progressed", "死亡", "已死亡", "已故", "去世", "复发", "进展", "转移"),
    ),
    True,
) | dict.fromkeys(
    (
        *("censored", "alive", "living", "survived", "no event", "no recurrence", "diseasefree", "disease free"),
        *("lost to follow up", "lost to followup", "存活", "生存", "健在", "删失", "截尾", "失访"),
        *("未复发", "无复发", "未进展", "无进展", "无转移"),
    ),
    False,
)
# Under such a heading, 1 may well mean that nothing happened.
CONTRARY = re.compile(
    r"censor|cnsr|alive|living|surviv(ed|or|al$)|free( status)?$|control|remission|\b(no|not|ned)\b"
    r"|存活|删失|截尾|生存$|控制|缓解|(?<!有)无|未"
)
SURVIVAL = {"survival", "生存"}  # as a status, 1 is death by custom, but "yes" may be life
OTHERWISE = {"other", "others", "otherwise", "else", "其他", "其它"}
CODE = re.compile(r"(?<![\d.])(\d)(?![\d.]|[-_ ]?(?:(?:y|yrs?|years?|mo?|months?)(?![a-z])|年|个月))")  # in a heading
NOT_FATAL = {
    *("recurrence", "relapse", "progression", "metastasis", "复发", "进展", "转移"),
    *("pfs", "dfs", "rfs", "efs", "mfs", "dmfs", "lrfs", "pfi", "dfi"),
}
EVENT_WORDS = {
    *("event", "died", "dead", "death", "deceased", "mortality", "status", "stat", "vital", "outcome", "survival"),
    *("surv", "alive", "censored", "censor", "cens", "os", "dss", "css", "死亡", "生存", "存活", "结局", *NOT_FATAL),
}
UNITS = {
    later("days"): ({"d", "day", "days", "天", "天数"}, (365, 1095, 1825)),
    later("weeks"): ({"week", "weeks", "周"}, (52, 156, 260)),
    later("months"): ({"mo", "month", "months", "月"}, (12, 36, 60)),
    later("years"): ({"year", "years", "yrs", "年"}, (1, 3, 5)),
}
ONE_OF = {"days": later("day"), "weeks": later("week"), "months": later("month"), "years": later("year")}
TIME_WORDS = {
    *(word for names, _ in UNITS.values() for word in names),
    *("time", "duration", "follow", "followup", "fu", "os", "pfs", "dfs", "rfs", "survival", "surv"),
    *("tte", "ttp", "ttr", "ttf"),
}
FILLERS = {"to", "of", "in", "up", "last", "overall", "free", "until", "disease", "length"}
VOCABULARY = EVENT_WORDS | TIME_WORDS | FILLERS
TIME_IN_CHINESE = re.compile(r"(生存|随访|存活|复发|进展|转移|死亡).*(时间|期|天|月|年)")
END_WORDS = {"death", "died", "follow", "followup", "contact", "seen", "死亡", "随访"}
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"\d{1,4}[-/.年 ]+\d{1,2}[-/.月 ]+\d{1,4}日?|(19|20)\d{6}"
    rf"|(\d{{1,4}}\W*{MONTH}|{MONTH}\W*\d\d?\W)\W*\d{{1,4}}"
)
DATE_FORMS = ("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d")
# As registries write what is not known.
NO_DATE, NO_TIME = re.compile(r"\b(000[01]|2999|8888|9999)|^[-0/.]+$"), re.compile(r"(777+|888+|99+[678]?)(\.9+)?")
FAR, FEW_DATES = 15 * 365, 3  # a date with so few within so many days, itself included, is a placeholder
EARLIEST_YEAR = 1900
NEARLY_ALL = 0.9
FEWEST_COMPARED = 15  # different times
FEWEST_AT_A_HORIZON = 5  # events before it, and patients followed beyond it
MOST_HORIZONS = 6


def as_label(time: float, event: bool) -> str:
    return f"{time:.12g}{'+' * (not event)}"


def recognise(table: LabelTable) -> Guess | None:
    """A class that looks like an event, with a time beside it."""
    said = {_key(it) for each in table.said for it in each} - MISSING
    if len(table.raw) > 1 or len(said) < 2 or not said <= {*MARKED, *NAMED, "2"}:
        return None
    is_event = said <= set(NAMED) or has_word(" ".join(_terms(table.first)), EVENT_WORDS)
    if not (times := [it for it in _likely_times(table) if is_event or _is_time_to(table.first, it)]):
        return None
    asked = f"--target survival {flag('label', table.first)} {flag('time', times[0])}"
    doubt = (
        f"As a class, a patient who was followed for a month would count like one who lived ten years. To predict the "
        f"time to the event, add {asked}. To predict the class all the same, add --target classes."
    )
    evidence = f"it looks like an event, and {quoted(times[0])} like the time to it"
    return Guess("", evidence, doubt, {"target": "survival", "time": tuple(times[0].split(","))})


def parse(table: LabelTable) -> Parsed:
    if len(table.raw) > 1:
        raise FoldwiseError(f"{table.subject} are several columns. Give --label the event, and --time the time to it.")
    if table.options.classes:
        raise FoldwiseError("--classes does not go with --target survival. Leave it out.")
    table.require_few_blanks()
    columns, (events, meaning) = _time_columns(table), _events(table)
    times, unit = _times(table, columns, events)
    _require_times(table, columns, times, events)
    _refuse_follow_up(table, times, [row for row in table.used if events[row] is False])
    rows = [
        [] if np.isnan(time) or it is None else [as_label(time, it)] for time, it in zip(times, events, strict=True)
    ]
    problems = {
        row: later("its event is not known") if events[row] is None else later("its time to the event is not known")
        for row, it in enumerate(rows)
        if not it
    }
    known = [row for row in table.used if rows[row]]
    own = times[known], np.array([events[row] for row in known], dtype=bool)
    settings = _as_trained(table, unit) if table.known_settings else _settings(table, columns, unit, *own)
    note = later(
        "The event is {event} in {column}, and all others are censored. The time is from {time}.",
        event=meaning,
        column=quoted(table.first),
        time=listed(columns),
    )
    names = table.known_names or (table.first,)
    return Parsed(rows, None, names, settings, (note,) * bool(meaning), tuple(columns), problems)


def _key(cell: str) -> str:
    """Without its code, as in "1:DECEASED", "1 = dead" and "Dead (1)"."""
    key = re.sub(r"^\d ?[-:=.] ?(?=[^\W\d])|(?<=[^\W\d]) ?\(\d\)$", "", spelling_key(cell))
    return re.sub(r"(?<=[a-z])[-_](?=[a-z])", " ", key)


def _terms(heading: str) -> list[str]:
    """Its words, with two known ones that were run together, as in "fustat" and "OStime", taken apart."""

    def parts(word: str) -> tuple[str, ...]:
        cuts = ((word[:at], word[at:]) for at in range(2, len(word) - 1) if word not in VOCABULARY)
        return next(filter((VOCABULARY - FILLERS).issuperset, cuts), (word,))

    return [it for word in words(heading) for it in parts(word)]


def _is_time_to(event: str, heading: str) -> bool:
    """As "days to stroke" is, whatever the event."""
    before, _, after = " ".join(_terms(heading)).partition(" to ")
    return before in TIME_WORDS and set(after.split()) - TIME_WORDS == set(_terms(event))


def _legend(heading: str) -> tuple[str, dict[str, str]]:
    """A heading's own name, and what it says of each code, as in "status (0=dead, 1=alive)" or "status (dead=0)"."""
    name, *rest = CODE.split(re.sub(r"\d(?:[-/,]|\W?or\W?)\d(?! ?[=:])", "", folded(heading)))
    codes, texts = rest[::2], rest[1::2]
    if codes and not words(texts[-1]):  # each code follows its meaning
        if not codes[1:] and not re.search(r"[=:(\[]", name):
            return heading, {}
        *start, first = re.split(r"[:,(\[]", name.rstrip("=:( "))
        name, texts = " ".join(start), [first, *texts[:-1]]
    return name if codes else heading, {code: " ".join(words(it)) for code, it in zip(codes, texts, strict=True)}


def _coding(table: LabelTable, said: set[str]) -> dict[str, bool]:
    """Of the cells whose meaning is clear, whether each is the event."""
    name, legend = _legend(table.first)
    unclear = set(MARKED) if CONTRARY.search(" ".join(words(name))) else set()
    unclear |= MARKED.keys() - {"0", "1"} if has_word(name, SURVIVAL) else set()
    coding = NAMED | {cell: it for cell, it in MARKED.items() if cell not in unclear}
    if not legend or (said.isdisjoint(legend) and "=" not in table.first):
        return coding
    told = {code: coding[it] for code, it in legend.items() if it in coding}
    codes = legend.keys() | (said - NAMED.keys())
    if len(told) == 1 and len(codes) == 2 and codes <= set("012"):
        opposite = not any(told.values())
        told |= {it: opposite for it in codes - told.keys() if legend.get(it, "other") in OTHERWISE}
    if sum(told.values()) > 1:  # one may be the event, and the other compete with it
        return NAMED
    # A code that --relabel wrote need not be the heading's.
    return NAMED | {code: it for code, it in told.items() if code not in table.rules.values()}


def _events(table: LabelTable) -> tuple[list[bool | None], str]:
    """Each row's, and the cells that stand for an event."""
    keys = list(map(_key, table.cells[table.first]))
    said = {keys[row] for row in table.used} - MISSING
    if not (coding := _coding(table, said)).keys() >= said:
        cells = sorted({spelling_key(table.raw[table.first][row]) for row in table.used} - MISSING)
        known = {cell: "event" if it else "censored" for cell, it in NAMED.items()}
        rules = ",".join(f"{it}={known.get(_key(it), '…')}" for it in cells[:6])
        raise FoldwiseError(
            f"{table.subject} holds {listed(cells, 6)}, and it is unclear which mean that the event happened. "
            f'Say so with {flag("relabel", rules)}, with "event" or "censored" in place of each "…".'
        )
    meaning = listed(sorted({table.raw[table.first][row] for row in table.used if coding.get(keys[row])}), 4)
    return [coding.get(it) for it in keys], meaning


def _likely_times(table: LabelTable) -> list[str]:
    """Values for --time, the likeliest first."""

    def holds(pattern: re.Pattern[str], name: str) -> bool:
        cells = {_bare(it) for it in table.others[name]} - MISSING
        return len(cells) > 5 and sum(bool(pattern.fullmatch(it)) for it in cells) > 0.8 * len(cells)

    def speaks_of_time(name: str) -> bool:
        own = set(_terms(name))
        return bool(TIME_IN_CHINESE.search(name) or (own & TIME_WORDS and own <= VOCABULARY)) or _is_time_to(
            table.first, name
        )

    event, dates = set(_terms(table.first)), [it for it in table.others if holds(DATE, it)]
    times = [it for it in table.others if speaks_of_time(it) and it not in dates and holds(MEASUREMENT, it)]
    times.sort(key=lambda it: (-len(event & set(_terms(it))), len(set(_terms(it)) & EVENT_WORDS)))
    named = {it for it in NOT_FATAL if has_word(table.first, {it})}
    own = [it for it in dates if has_word(it, named)] or [it for it in dates if named and has_word(it, NOT_FATAL)]
    ends = own + [it for it in dates if has_word(it, END_WORDS) and not has_word(it, NOT_FATAL)]
    starts = [it for it in dates if not has_word(it, {"birth", "dob", "出生", *END_WORDS, *NOT_FATAL})]
    return times + [",".join([it, *ends]) for it in starts if ends]


def _time_columns(table: LabelTable) -> list[str]:
    headings = {heading_key(it): it for it in table.others}
    asked: Sequence[str] = table.options.time or table.known_settings.get("time", ())
    asked = [",".join(asked)] if heading_key(",".join(asked)) in headings else asked
    lacking = [it for it in asked if heading_key(it) not in headings]
    if lacking or not asked:
        cause = f"there is no other column {listed(lacking)}" if lacking else "the event needs its time"
        how = [f"as in {flag('time', it)}" for it in _likely_times(table)] + [f"from {listed(table.others, 30)}"]
        raise FoldwiseError(f"{table.name}: {cause}. Give --time a column of times, or two of dates, {how[0]}.")
    return [headings[heading_key(it)] for it in asked]


def _bare(cell: str) -> str:
    """Without a time of day."""
    return re.sub(r"[ t:]\d{1,2}:\d\d.*", "", folded(cell))


def _times(table: LabelTable, columns: list[str], events: list[bool | None]) -> tuple[Floats, str]:
    """Each row's, with the unit if it shows."""
    subject, cells = f"{table.name}: {listed(columns)}", [table.others[it] for it in columns]
    said = {each[row] for each in cells for row in table.used if folded(each[row]) not in MISSING}
    are_dates = 2 * sum(bool(DATE.fullmatch(_bare(it))) for it in said) > len(said)
    if are_dates and len(columns) < 2:
        raise FoldwiseError(f"{subject} holds dates, and a time takes two. Give --time START,END.")
    if given := [it for it in columns[are_dates:] if heading_key(it) in map(heading_key, table.options.clinical)]:
        raise FoldwiseError(f"--clinical: {quoted(given[0])} is part of the outcome, and so no input. Leave it out.")
    if are_dates:
        numbers, units = _days({it for it in said if not NO_DATE.search(_bare(it))}, subject), {later("days")}
    else:
        numbers = {cell: float(it) for cell, it in measurements(said, subject, may_relabel=False).items()}
        suffixes = {found["unit"] for it in said if (found := NUMBER.fullmatch(folded(it))) and found["unit"]}
        units = {unit for unit, (names, _) in UNITS.items() for it in suffixes or columns if has_word(it, names)}
        longest = max((it for it in numbers.values() if not NO_TIME.fullmatch(f"{it:g}")), default=np.inf)
        numbers = {cell: it for cell, it in numbers.items() if it <= 2 * longest}
        _refuse_calendar(subject, [it for it in numbers.values() if it > 0])
        if len(units) > 1 or (columns[1:] and np.mean([cells[0][row] in numbers for row in table.used]) > NEARLY_ALL):
            raise FoldwiseError(
                f"{subject} are no dates, nor times that fill each other's gaps. Give --time one column, or first the "
                "time to the event and then the follow-up."
            )
    values = np.array([[numbers.get(it, np.nan) for it in each] for each in cells])
    censored = [row for row in table.used if events[row] is False]
    for name in columns[are_dates:-1]:
        _refuse_filler(table, name, [it for row in censored if (it := table.others[name][row]) in numbers], censored)
    ends = _ends(values[int(are_dates) :], events, censored)
    return ends - values[0] if are_dates else ends, next(iter(units), "")


def _refuse_calendar(subject: str, times: list[float]) -> None:
    """Some lengths of time are always short. Years, and a spreadsheet's counts of days, never are."""
    if len(times) > FEW_DATES and min(times) >= max(EARLIEST_YEAR, 0.7 * np.median(times)):
        raise FoldwiseError(
            f"{subject}: no number is below {min(times):.0f}, so these are years, or dates as a spreadsheet counts "
            "them, and no lengths of time. Write dates as 2021-03-25, and give --time START,END."
        )


def _refuse_filler(table: LabelTable, name: str, cells: list[str], censored: list[int]) -> None:
    """It would hide their follow-up, which a later column holds."""
    for cell, count in Counter(cells).most_common(1):
        if count > max(FEW_DATES, len(censored) / 2):
            raise FoldwiseError(
                f"{table.name}: {quoted(name)} holds {quoted(cell)} for {count:,} of the censored. If that is a "
                "placeholder, leave those cells blank. If their follow-up ended then, end --time with that column."
            )


def _ends(values: Floats, events: list[bool | None], censored: list[int]) -> Floats:
    """An event's is the earliest in the columns that the censored leave blank: their last visit is another day.
    Otherwise the first column that is filled counts."""
    first = pd.DataFrame(values).bfill().to_numpy()[0]
    are_own = np.isnan(values[:, censored]).sum(axis=1) > NEARLY_ALL * len(censored)
    own = np.fmin.reduce(values[are_own], initial=np.nan)
    return np.where(np.array(events, dtype=bool) & np.isfinite(own), own, first)


def _days(cells: set[str], subject: str) -> dict[str, float]:
    """One order of day, month and year must fit all dates that do not start with the year. Placeholders get none."""
    parts = {it: re.findall(r"\d+|[^\W\d年月日]+", re.sub(MONTH, r"\1", _bare(it))) for it in sorted(cells)}
    texts = pd.Series({cell: "-".join(it) for cell, it in parts.items()})
    parsed = (pd.to_datetime(texts, format=it, errors="coerce") for it in DATE_FORMS)
    iso, compact, day_first, month_first, *with_month_names = parsed
    plain = iso.fillna(compact.where(texts.str.len() == 8))
    for it in with_month_names:
        plain = plain.fillna(it)
    readings = [plain.fillna(day_first), plain.fillna(month_first)]
    if not (whole := [it for it in readings if it.notna().all()]):
        odd = min((list(it.index[it.isna()]) for it in readings), key=len)
        raise FoldwiseError(
            f"{subject} hold {listed(odd, 3)}, which are not dates like the rest. Write dates as 2021-03-25."
        )
    if not whole[0].equals(whole[-1]):
        example = quoted(whole[0].index[whole[0] != whole[-1]][0])
        raise FoldwiseError(f"{subject} hold {example}, where either number may be the day. Write dates as 2021-03-25.")
    days = whole[0].to_numpy().astype("datetime64[D]").astype(float)
    each = np.unique(days)
    near = np.searchsorted(each, days + FAR) - np.searchsorted(each, days - FAR)
    is_real = (near > FEW_DATES) | (near.max() <= 2 * FEW_DATES)
    return dict(zip(texts.index[is_real], days[is_real], strict=True))


def _require_times(table: LabelTable, columns: list[str], times: Floats, events: list[bool | None]) -> None:
    subject = f"{table.name}: {listed(columns)}"
    if negative := [row for row in table.used if times[row] < 0]:
        example = listed(filter(None, (table.others[it][negative[0]] for it in columns)))
        raise FoldwiseError(
            f"{subject}: the time is negative in {len(negative):,} of the rows, as with {example}. Correct them, or "
            f"leave them blank if they are not known.{' Give --time the first date first.' * (len(columns) > 1)}"
        )
    for event, which in ((True, "with the event"), (False, "that are censored")):
        lacking = np.isnan(times[[row for row in table.used if events[row] is event]])
        if lacking.sum() >= max(5, len(lacking) / 2) and not table.options.accept_exclusions:
            raise FoldwiseError(
                f"{subject}: {lacking.sum():,} of the {len(lacking):,} rows {which} have no time, and leaving them out "
                "would bias every figure. If another column has theirs, add it to --time, after a comma. "
                "To go on without them, add --accept-exclusions."
            )


def _refuse_follow_up(table: LabelTable, times: Floats, censored: list[int]) -> None:
    """The time to another event is the same follow-up in most of the censored, and it gives away the rest."""
    inputs = set(map(heading_key, table.options.clinical))
    for name in (it for it in table.others if heading_key(it) in inputs):
        both = pd.DataFrame({0: pd.to_numeric(list(table.others[name]), errors="coerce"), 1: times})
        ranks = both.iloc[censored].dropna().rank()
        if ranks.nunique().min() >= FEWEST_COMPARED and ranks.corr().iloc[0, 1] > NEARLY_ALL:
            raise FoldwiseError(
                f"--clinical: {quoted(name)} rises with the length of follow-up, so it was not known at the start and "
                "gives the outcome away. Leave it out."
            )


def _as_trained(table: LabelTable, unit: str) -> dict[str, object]:
    known = dict(table.known_settings)
    if table.options.horizons and set(table.options.horizons) != set(known["horizons"]):
        raise FoldwiseError("--horizons: a stored model keeps those that it was trained with. Leave it out.")
    if unit and known["unit"] and unit != known["unit"]:
        raise FoldwiseError(f"{table.name}: its times are in {unit}, and the model's in {known['unit']}. Convert them.")
    return known


def _settings(table: LabelTable, columns: list[str], unit: str, times: Floats, events: Flags) -> dict[str, object]:
    if not events.any():
        raise FoldwiseError(f"{table.subject} holds no event with a time, so there is nothing to learn. Check --label.")
    horizons = sorted(set(map(float, table.options.horizons)))
    first, last = times[events].min(), times.max()
    if odd := [it for it in horizons if not (first <= it < last and it > 0)]:
        raise FoldwiseError(
            f"--horizons: nothing can be measured at {odd[0]:g}. The first event is at {first:g}, and follow-up "
            f"ends at {last:g}. Give horizons between those, in {unit or 'the unit of the times'}."
        )
    if len(horizons) > MOST_HORIZONS:
        raise FoldwiseError(f"--horizons names {len(horizons)}. Give {MOST_HORIZONS} or fewer.")

    def is_measurable(horizon: float) -> bool:
        followed = (times > horizon).sum()
        return bool(
            min((events & (times <= horizon)).sum(), followed) >= FEWEST_AT_A_HORIZON and followed >= len(times) / 10
        )

    usual = [float(it) for it in (UNITS[unit][1] if unit else ()) if is_measurable(it)]
    middle = [float(f"{np.median(times[events]) or last / 2:.2g}")]
    return {"time": tuple(columns), "unit": str(unit), "horizons": tuple(horizons or usual or middle)}
