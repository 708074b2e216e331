"""A table as CSV, Markdown, LaTeX and HTML.

CSV keeps the numbers apart, one to a column. The other three are for reading: they join a mean with its spread.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from hsilib.plots import text

Cell = tuple[str, ...]  # its lines

NUMBERS = ["ours", "std", "seeds", "paper", "difference"]  # the columns that `summarise` adds


def to_csv(table: pd.DataFrame, remark: str = "") -> str:
    """`remark` stands in every row, because a CSV file has no caption."""
    table = table.round(4).map(text.spreadsheet).rename(columns=text.spreadsheet)
    if "ours" in table:
        table["status"] = ["" if seeds else "not run" for seeds in table["seeds"]]
    if remark:
        table["note"] = f"{remark} " + table["note"] if "note" in table else text.spreadsheet(remark)
    return table.to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True)
class Layout:
    header: list[str]
    rows: list[list[Cell]]
    legend: str = ""
    colours: list[str] | None = None  # a swatch for each row

    @classmethod
    def of(cls, table: pd.DataFrame, across: str | None = None) -> "Layout":
        """With `across`, a table from `summarise` gets a column for each value of that one."""
        if "ours" not in table:
            colours = list(table["colour"]) if "colour" in table else None
            columns = [_column(table[name]) for name in table]
            rows: list[list[Cell]] = [[(cell,) for cell in row] for row in zip(*columns, strict=True)]
            return cls([str(name) for name in table], rows, colours=colours)
        legend = "Cells give our mean ± standard deviation (number of seeds)"
        legend += ", then the paper's value and our difference from it." if "paper" in table else "."
        if across != "metric" and "metric" in table and table["metric"].nunique() == 1:
            legend = legend.replace("our mean", f"our mean {table['metric'].iloc[0]}")
            table = table.drop(columns="metric")
        keys = [name for name in table if name not in (*NUMBERS, across)]
        cells: dict[tuple[str, ...], dict[str, Cell]] = {}
        for row in table.to_dict("records"):
            heading = _plain(row[across]) if across else "ours"
            cells.setdefault(tuple(_plain(row[key]) for key in keys), {})[heading] = _result(row)
        headings = list(dict.fromkeys(heading for row in cells.values() for heading in row))
        rows = [
            [*((part,) for part in key), *(row.get(name, ("",)) for name in headings)] for key, row in cells.items()
        ]
        return cls([*("" if key in ("label", "metric") else key for key in keys), *headings], rows, legend)

    def markdown(self, caption: str, note: str) -> str:
        lines = [[text.markdown(name) for name in self.header], ["---"] * len(self.header)]
        lines += [["<br>".join(map(text.markdown, cell)) for cell in row] for row in self.rows]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"**{text.markdown(caption)}**\n\n{body}\n\n{text.markdown(f'{self.legend} {note}')}".strip() + "\n"

    def latex(self, caption: str, note: str) -> str:
        def line(cells: list[Cell]) -> str:
            parts = [r"\\".join(map(text.latex, cell)) for cell in cells]
            return (
                " & ".join(rf"\shortstack[l]{{{p}}}" if len(c) > 1 else p for c, p in zip(cells, parts, strict=True))
                + r" \\"
            )

        return "\n".join(
            [
                r"% Needs \usepackage{adjustbox,booktabs}",
                r"\begin{table}\centering",
                rf"\caption{{{text.latex(f'{caption}. {self.legend} {note}')}}}",
                rf"\begin{{adjustbox}}{{max width=\linewidth}}\begin{{tabular}}{{{'l' * len(self.header)}}}\toprule",
                line([(name,) for name in self.header]) + r" \midrule",
                *map(line, self.rows),
                r"\bottomrule\end{tabular}\end{adjustbox}",
                "\\end{table}\n",
            ]
        )

    def html(self, caption: str, note: str) -> str:
        def cell(lines: Cell) -> str:
            first, *rest = map(text.web, lines)
            style = "text-align:left;white-space:nowrap" if len(lines[0]) < 40 else "text-align:left"
            return f'<td style="{style}">{first}{"".join(f"<br><small>{line}</small>" for line in rest)}</td>'

        head = "".join(f'<th style="text-align:left">{text.web(name)}</th>' for name in self.header)
        swatches = [f'<td style="background:{text.web(colour)};width:2em"></td>' for colour in self.colours or []]
        body = "".join(
            f"<tr>{''.join([*map(cell, row), *swatches[n : n + 1]])}</tr>" for n, row in enumerate(self.rows)
        )
        table = f'<table style="table-layout:auto"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
        return (
            f"<p><b>{text.web(caption)}</b></p>" * bool(caption)
            + f'<div style="overflow-x:auto">{table}</div>'
            + f"<p><small>{text.web(f'{self.legend} {note}')}</small></p>" * bool(self.legend or note)
        )


def _column(values: pd.Series) -> list[str]:
    """Two decimals throughout, unless all are whole numbers."""
    if values.dtype.kind == "f" and (values.dropna() % 1 != 0).any():
        return ["" if pd.isna(value) else f"{value:.2f}" for value in values]
    return [_plain(value) for value in values]


def _plain(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.12g}" if isinstance(value, float) else str(value)


def _result(row: dict[Any, Any]) -> Cell:
    ours = "not run" if not row["seeds"] else "n/a"
    if pd.notna(row["ours"]):
        ours = f"{row['ours']:.2f}" + f" ± {row['std']:.2f}" * pd.notna(row["std"]) + f" ({row['seeds']})"
    if pd.isna(row.get("paper")):
        return (ours,)
    difference = f", {row['difference']:+.2f}".replace("-", "−") if pd.notna(row["difference"]) else ""
    return ours, f"paper {row['paper']:.2f}{difference}"
