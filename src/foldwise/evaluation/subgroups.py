"""Table columns as subgroups."""

import pandas as pd

from foldwise.errors import FoldwiseError

MOST_SUBGROUPS = 20
MOST_NUMBERS_AS_SUBGROUPS = 6
MISSING = "(empty)"


def subgroup_table(columns: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """The named columns as subgroups. A number such as age is cut at its quartiles."""
    known = {str(name).strip().casefold(): name for name in columns}
    table = pd.DataFrame(index=columns.index)
    for name in names:
        if name.strip().casefold() not in known:
            choices = f"Choose from {', '.join(map(str, columns))}." if known else "Give a table with --labels."
            raise FoldwiseError(f'--subgroups: there is no column "{name}". {choices}')
        text = columns[known[name.strip().casefold()]].fillna("").astype(str).str.strip()
        numbers = pd.to_numeric(text, errors="coerce")
        if numbers.nunique() > MOST_NUMBERS_AS_SUBGROUPS and numbers.notna().sum() > 0.9 * (text != "").sum():
            ranges = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop"))
            low, high = (ranges.transform(it).map("{:g}".format) for it in ("min", "max"))
            text = (low + " to " + high).where(numbers.notna(), text)
        table[name] = text.replace("", MISSING)
        if table[name].nunique() > MOST_SUBGROUPS:
            raise FoldwiseError(
                f'--subgroups: "{name}" has {table[name].nunique()} values. Merge them into {MOST_SUBGROUPS} or fewer.'
            )
    return table
