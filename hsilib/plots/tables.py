"""A table as CSV, and through pandas' Styler as HTML and LaTeX.

CSV keeps the numbers apart, one to a column. The other forms are for reading: they join a mean with its spread.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hsilib.plots import names, text
from hsilib.runs.statistics import METRIC_NAMES

NUMBERS = ["ours", "std", "seeds", "paper", "difference"]  # the columns that `summarise` adds
COSTS = [METRIC_NAMES[name] for name in ("seconds", "predict_seconds", "parameters", "multiply_adds")]  # least is best
NO_SCORES = [METRIC_NAMES[name] for name in ("overlap", "labels_per_class")]
FOOTNOTES = "†‡§¶"
PAGE_WIDTH, PAGE_LINES, PARAGRAPH = 150, 42, 40  # of a LaTeX table and of a cell that wraps, in characters and lines


class Best(str):
    """A cell that is set in bold."""


def to_csv(table: pd.DataFrame, remark: str = "") -> str:
    """`remark` stands in every row, because a CSV file has no caption."""
    if "scene" in table:
        table = table.assign(scene=[names.value("scene", cell) for cell in table["scene"]])
    table = table.map(lambda cell: _rounded(cell) if isinstance(cell, float) else text.spreadsheet(cell))
    table = table.rename(columns=text.spreadsheet)
    if "ours" in table:
        table["status"] = ["" if seeds else "not run" for seeds in table["seeds"]]
    if remark:
        table["note"] = f"{remark} " + table["note"].fillna("") if "note" in table else text.spreadsheet(remark)
    return table.to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True)
class Layout:
    header: list[tuple[str, str]]  # a column's heading, and under it "Ours" or "Published" if it has both
    rows: list[list[str]]
    keys: int = 1  # the leading columns, which name a row
    legend: str = ""
    colours: list[str] | None = None  # a swatch for each row

    @classmethod
    def of(
        cls, table: pd.DataFrame, across: str | None = None, bold: bool | str = False, brief: bool = False
    ) -> "Layout":
        """With `across`, a table from `summarise` gets a column for each value of that one.

        `bold` marks the best of the rows that differ in nothing but their label, or but the column that it names.
        With `brief`, the row of a class has means alone.
        """
        if {"ours", "std", "seeds"} <= set(table):
            return _summary(table.reset_index(drop=True), across, "label" if bold is True else bold or "", brief)
        colours = list(table["colour"]) if "colour" in table else None
        table = table.drop(columns="colour", errors="ignore")
        rows = [list(row) for row in zip(*(_column(name, table[name]) for name in table), strict=True)]
        return cls([(names.heading(name), "") for name in table], rows, colours=colours)

    def markdown(self, caption: str, note: str) -> str:
        lines = [[text.markdown(", ".join(filter(None, name))) for name in self.header], ["---"] * len(self.header)]
        lines += self._cells(text.markdown, "**{}**")
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"**{text.markdown(caption)}**\n\n{body}\n\n{text.markdown(f'{self.legend} {note}')}".strip() + "\n"

    def html(self, caption: str, note: str) -> str:
        rows = self._cells(lambda cell: text.web(cell).replace(" ± ", "&nbsp;±&nbsp;"), "<b>{}</b>")
        for row, colour in zip(rows, self.colours or [], strict=False):
            row[0] = f'<span style="color:{text.web(colour)}">■</span>&nbsp;{row[0]}'
        style = self._styler(rows, text.web).set_table_attributes('class="hsilib" style="table-layout:auto"')
        table = style.to_html(exclude_styles=True).replace("<table>", f"<table {style.table_attributes}>")
        return (
            f"<p><b>{text.web(caption)}</b></p>" * bool(caption)
            + f'<div style="overflow-x:auto">{" ".join(table.split())}</div>'
            + f"<p><small>{text.web(f'{self.legend} {note}')}</small></p>" * bool(self.legend or note)
        )

    def latex(self, caption: str, note: str) -> str:
        """One float for each part that fits a page. They share a number."""
        floats = [r"% Needs \usepackage{adjustbox,booktabs}"]
        for number, part in enumerate(self._pages()):
            kinds = [
                f"p{{{PARAGRAPH / 2.2:.0f}em}}"
                if width > PARAGRAPH
                else "l"
                if n < self.keys or part._wordy(n)
                else "r"
                for n, width in enumerate(part._widths())
            ]
            style = part._styler(part._cells(text.latex, r"\textbf{{{}}}"), text.latex)
            tabular = style.to_latex(column_format="".join(kinds), hrules=True, multicol_align="c")
            words = f"{caption} (continued)." if number else f"{caption}. {self.legend} {note}".lstrip(". ")
            floats += [
                r"\begin{table}\centering\footnotesize" + r"\addtocounter{table}{-1}" * bool(number),
                rf"\caption{{{text.latex(words)}}}\smallskip",
                rf"\begin{{adjustbox}}{{max width=\linewidth}}{tabular}\end{{adjustbox}}",
                r"\end{table}",
            ]
        return "\n".join(floats) + "\n"

    def _cells(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        return [[(bold if isinstance(cell, Best) else "{}").format(escape(cell)) for cell in row] for row in self.rows]

    def _styler(self, rows: list[list[str]], escape: Callable[[str], str]) -> Any:
        from pandas.io.formats.style import Styler

        header = pd.MultiIndex.from_tuples([(*map(escape, name),) for name in self.header])
        columns = header if any(lower for _, lower in self.header) else header.droplevel(1)
        return Styler(pd.DataFrame(rows, columns=columns, dtype=object), cell_ids=False).hide()

    def _widths(self) -> list[int]:
        own = [len(lower) if lower else len(upper) for upper, lower in self.header]
        return [max(width, *(len(row[n]) for row in self.rows), 0) for n, width in enumerate(own)]

    def _wordy(self, column: int) -> bool:
        return any(row[column][:1].isalpha() and row[column] not in ("not run", "n/a") for row in self.rows)

    def _pages(self) -> Iterator["Layout"]:
        """Parts that each repeat the key columns. Ours and the published value stay together."""
        widths = [min(width, PARAGRAPH) + 3 for width in self._widths()]
        keys, groups = list(range(self.keys)), dict[str, list[int]]()
        for n in range(self.keys, len(self.header)):
            groups.setdefault(self.header[n][0], []).append(n)
        parts, used = [list(keys)], sum(widths[: self.keys])
        for title, group in groups.items():
            width = max(sum(widths[n] for n in group), len(title) + 3)
            if used + width > PAGE_WIDTH and parts[-1] != keys:
                parts.append(list(keys))
                used = sum(widths[: self.keys])
            parts[-1] += group
            used += width
        for columns in parts:
            pages, lines = [list[list[str]]()], 0
            for row in ([row[n] for n in columns] for row in self.rows):
                height = 1 + max(map(len, row)) // PARAGRAPH
                if (lines := lines + height) > PAGE_LINES and pages[-1]:
                    pages.append([])
                    lines = height
                pages[-1].append(row)
            yield from (Layout([self.header[n] for n in columns], page, self.keys) for page in pages)


def _summary(table: pd.DataFrame, across: str | None, bold: str, brief: bool) -> Layout:
    keys = [name for name in table if name not in (*NUMBERS, across)]
    subject = ""
    if "metric" in keys and len(keys) > 1 and table["metric"].nunique() == 1:
        subject = f"{table['metric'].iloc[0]}: "
        keys.remove("metric")
    table, left_out = _without_gaps(table, [name for name in table if name not in (*NUMBERS, "metric")], across)
    counts = (
        table.loc[table["ours"].notna(), "seeds"].value_counts().sort_index().sort_values(kind="stable")[::-1].index
    )
    signs = dict(zip(counts, ["", *(sign * n for n in range(1, len(counts)) for sign in FOOTNOTES)], strict=False))
    best = _best(table, bold) if bold else set()
    cells: dict[tuple[str, ...], dict[tuple[str, str], str]] = {}
    for index, row in table.to_dict("index").items():
        title = names.value(across, row[across]) if across else ""
        line = cells.setdefault(tuple(names.value(key, row[key]) for key in keys), {})
        if (title, "Ours") in line:
            raise ValueError("Two rows of the summary would fill one cell. Keep the columns that tell them apart.")
        alone = brief and row["metric"][0].isdigit() and pd.notna(row["ours"])
        line[title, "Ours"] = (Best if index in best else str)(_number(row["ours"]) if alone else _result(row, signs))
        if pd.notna(row.get("paper")):
            line[title, "Published"] = _number(row["paper"])
    found = dict.fromkeys(column for line in cells.values() for column in line)
    titles = dict.fromkeys(title for title, _ in found)
    columns = [(title, side) for title in titles for side in ("Ours", "Published") if (title, side) in found]
    header = [(names.heading(key), "") for key in keys]
    header += [(title, side * ((title, "Published") in found)) if title else (side, "") for title, side in columns]
    rows = [[*key, *(line.get(column, "") for column in columns)] for key, line in cells.items()]
    seeds = [f"{sign} {count} seeds." if count > 1 else f"{sign} One seed." for count, sign in signs.items()]
    if seeds and counts[0] > 1:
        seeds[0] = f"{'mean' if subject else 'Mean'} ± standard deviation over {counts[0]} seeds."
    seeds += ["For a class it is the mean alone, and the CSV file has the spread."] * bool(brief and counts.max() > 1)
    legend = " ".join([subject, *seeds, "The best is in bold." * bool(best), left_out])
    return Layout(header, rows, len(keys), " ".join(legend.split()))


def _without_gaps(table: pd.DataFrame, keys: list[str], across: str | None) -> tuple[pd.DataFrame, str]:
    """Leaves out a method, scene or setting of which nothing has been run, then each empty row, and says so."""
    if not table["seeds"].any():
        return table, ""

    def run_and_not(rows: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
        empty = rows.groupby(columns, dropna=False)["seeds"].transform("sum") == 0
        return rows[~empty], rows[empty]

    def named(rows: pd.DataFrame, columns: list[str]) -> list[str]:
        return list(dict.fromkeys(names.of_rows(rows.assign(_=""), ["_", *columns])))

    gone: dict[str, list[str]] = defaultdict(list)  # by where they are missing
    for key in keys:
        table, absent = run_and_not(table, [key])
        gone[""] += named(absent, [key])
    if len(line := [key for key in keys if key != across]) > 1:
        subject = "label" if "label" in line else line[-1]
        table, absent = run_and_not(table, line)
        for _, rows in absent.groupby(subject, sort=False, dropna=False):
            where = named(rows, [key for key in line if key != subject])
            gone[f" for {', '.join(where)}"] += named(rows, [subject])
    return table, " ".join(f"Not run{where}, and left out: {'; '.join(what)}." for where, what in gone.items() if what)


def _best(table: pd.DataFrame, among: str) -> set[Any]:
    scores = table["ours"].round(2).where(~table["metric"].isin(NO_SCORES))
    scores = scores.where(~table["metric"].isin(COSTS), -scores)
    groups = scores.groupby([table[name] for name in table if name not in (*NUMBERS, among)], dropna=False)
    return set(table.index[(scores == groups.transform("max")) & (groups.transform("count") > 1)])


def _result(row: dict[Any, Any], signs: dict[int, str]) -> str:
    if pd.isna(row["ours"]):
        return "n/a" if row["seeds"] else "not run"
    if row.get("metric") in COSTS[2:]:  # a count, the same for every seed
        return f"{row['ours']:,.0f}"
    return _number(row["ours"]) + f" ± {row['std']:.2f}" * pd.notna(row["std"]) + signs[row["seeds"]]


def _column(name: object, values: pd.Series) -> list[str]:
    """Two decimals throughout, unless all are whole numbers or that would lose a small one, such as a rate."""
    if values.dtype.kind == "f" and (values.dropna() % 1 != 0).any() and values.abs().max() >= 0.1:
        return ["" if pd.isna(value) else _number(value) for value in values]
    return [
        names.value(name, float(f"{value:.3g}") if isinstance(value, float) and value % 1 else value)
        for value in values
    ]


def _number(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _rounded(value: float) -> float:
    return round(value, 4) if abs(value) >= 0.01 else float(f"{value:.4g}")
