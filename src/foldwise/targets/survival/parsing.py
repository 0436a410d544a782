"""Outcomes as registries give them. A label is its time, with "+" after it if it is censored."""

import re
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
        *(
            "lost to follow-up",
            "存活",
            "生存",
            "健在",
            "删失",
            "截尾",
            "失访",
            "未复发",
            "无复发",
            "未进展",
            "无进展",
            "无转移",
        ),
    ),
    False,
)
# Under such a heading, 1 may well mean that nothing happened.
CONTRARY = re.compile(
    r"censor|cnsr|alive|living|surviv(ed|or|al$)|free( status)?$|control|remission|\b(no|not|ned)\b"
    r"|存活|删失|截尾|生存$|控制|缓解|(?<!有)无|未"
)
SURVIVAL = {"survival", "生存"}  # as a status, 1 is death by custom, but "yes" may be life
NOT_FATAL = {"recurrence", "relapse", "progression", "metastasis", "pfs", "dfs", "rfs", "复发", "进展", "转移"}
EVENT_WORDS = {
    *("event", "died", "dead", "death", "deceased", "mortality", "status", "vital", "outcome", "survival", "alive"),
    *("censored", "censor", "os", "dss", "死亡", "生存", "存活", "结局", *NOT_FATAL),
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
    *("time", "futime", "duration", "follow", "followup", "fu", "os", "pfs", "dfs", "rfs", "survival"),
}
FILLERS = {"to", "of", "in", "up", "last", "overall", "free", "until", "disease", "length"}
TIME_IN_CHINESE = re.compile(r"(生存|随访|存活|复发|进展|转移|死亡).*(时间|期|天|月|年)")
END_WORDS = {"death", "died", "follow", "followup", "contact", "seen", "死亡", "随访"}
DATE = re.compile(r"\d{1,4}[-/.年 ]+(\d{1,2}|[a-z]{3})[-/.月 ]+\d{1,4}日?|(19|20)\d{6}")
DATE_FORMS = ("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y")
NO_DATE, NO_TIMES = re.compile(r"\b9999"), (999, 9999, 99999)  # as registries write what is not known
NEARLY_ALL = 0.9
FEWEST_COMPARED = 15  # different times
FEWEST_AT_A_HORIZON = 5  # events before it, and patients followed beyond it
MOST_HORIZONS = 6


def as_label(time: float, event: bool) -> str:
    return f"{time:.12g}{'+' * (not event)}"


def recognise(table: LabelTable) -> Guess | None:
    """A class that looks like an event, with a time beside it."""
    said = {_key(it) for each in table.said for it in each} - MISSING
    is_coded = said <= {*MARKED, *NAMED, "2"} and has_word(table.first, EVENT_WORDS)
    if (
        len(table.raw) > 1
        or len(said) < 2
        or not (is_coded or said <= set(NAMED))
        or not (times := _likely_times(table))
    ):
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
    """cBioPortal writes "1:DECEASED"."""
    return re.sub(r"^\d:\s*(?=\w)", "", spelling_key(cell))


def _events(table: LabelTable) -> tuple[list[bool | None], str]:
    """Each row's, and the cells that stand for an event."""
    keys, coding = list(map(_key, table.cells[table.first])), MARKED | NAMED
    said = sorted({keys[row] for row in table.used} - MISSING)
    unclear = set(MARKED) if CONTRARY.search(" ".join(words(table.first))) else set()
    unclear |= MARKED.keys() - {"0", "1"} if has_word(table.first, SURVIVAL) else set()
    if not coding.keys() - unclear >= set(said):
        rules = ",".join(f"{it}={'event' if NAMED.get(it) else 'censored' if it in NAMED else '…'}" for it in said[:6])
        raise FoldwiseError(
            f"{table.subject} holds {listed(said, 6)}, and it is unclear which mean that the event happened. "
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
        own = set(words(name))
        return bool(TIME_IN_CHINESE.search(name) or (own & TIME_WORDS and own <= TIME_WORDS | EVENT_WORDS | FILLERS))

    event, dates = set(words(table.first)), [it for it in table.others if holds(DATE, it)]
    times = [it for it in table.others if speaks_of_time(it) and it not in dates and holds(MEASUREMENT, it)]
    times.sort(key=lambda it: (-len(event & set(words(it))), len(set(words(it)) & EVENT_WORDS)))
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
    return re.sub(r"[ t]\d{1,2}:\d\d.*", "", folded(cell))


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
        numbers, units = _days({it for it in said if not NO_DATE.search(it)}, subject), {later("days")}
    else:
        numbers = {cell: float(it) for cell, it in measurements(said, subject, may_relabel=False).items()}
        suffixes = {found["unit"] for it in said if (found := NUMBER.fullmatch(folded(it))) and found["unit"]}
        units = {unit for unit, (names, _) in UNITS.items() for it in suffixes or columns if has_word(it, names)}
        longest = max((it for it in numbers.values() if it not in NO_TIMES), default=np.inf)
        numbers = {cell: it for cell, it in numbers.items() if it <= 2 * longest}
        if len(units) > 1 or (columns[1:] and np.mean([cells[0][row] in numbers for row in table.used]) > NEARLY_ALL):
            raise FoldwiseError(
                f"{subject} are no dates, nor times that fill each other's gaps. Give --time one column, or first the "
                "time to the event and then the follow-up."
            )
    values = np.array([[numbers.get(it, np.nan) for it in each] for each in cells])
    ends = _ends(values[int(are_dates) :], events, [row for row in table.used if events[row] is False])
    return ends - values[0] if are_dates else ends, next(iter(units), "")


def _ends(values: Floats, events: list[bool | None], censored: list[int]) -> Floats:
    """An event's is the earliest in the columns that the censored leave blank: their last visit is another day.
    Otherwise the first column that is filled counts."""
    first = pd.DataFrame(values).bfill().to_numpy()[0]
    are_own = np.isnan(values[:, censored]).sum(axis=1) > NEARLY_ALL * len(censored)
    own = np.fmin.reduce(values[are_own], initial=np.nan)
    return np.where(np.array(events, dtype=bool) & np.isfinite(own), own, first)


def _days(cells: set[str], subject: str) -> dict[str, float]:
    """One order of day, month and year must fit all dates that do not start with the year."""
    texts = pd.Series({it: re.sub(r"[-/.年月 ]+", "-", _bare(it).removesuffix("日")) for it in sorted(cells)})
    first, second, *others = (pd.to_datetime(texts, format=it, errors="coerce") for it in DATE_FORMS)
    plain = first.fillna(second.where(texts.str.len() == 8)).fillna(others.pop())
    readings = [plain.fillna(it) for it in others]
    if not (whole := [it for it in readings if it.notna().all()]):
        odd = min((list(it.index[it.isna()]) for it in readings), key=len)
        raise FoldwiseError(
            f"{subject} hold {listed(odd, 3)}, which are not dates like the rest. Write dates as 2021-03-25."
        )
    if not whole[0].equals(whole[-1]):
        example = quoted(whole[0].index[whole[0] != whole[-1]][0])
        raise FoldwiseError(f"{subject} hold {example}, where either number may be the day. Write dates as 2021-03-25.")
    return dict(zip(texts.index, (whole[0] - whole[0].min()).dt.days.astype(float), strict=True))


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
