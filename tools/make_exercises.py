"""Write the student notebooks in notebooks/exercises/ from those in its solutions/ folder.

In a code cell, everything from the line `# Solution` on becomes a blank. A cell tagged `solution` is left out.
"""

import json
import re
from pathlib import Path
from typing import Any

EXERCISES = Path(__file__).resolve().parents[1] / "notebooks" / "exercises"
SOLUTION = re.compile(r"^( *)# Solution\n.*", re.MULTILINE | re.DOTALL)


def student_cell(cell: dict[str, Any]) -> dict[str, Any]:
    source = "".join(cell["source"])
    if cell["cell_type"] == "code":
        source = SOLUTION.sub(r"\1raise NotImplementedError  # replace this line with your code", source)
        cell = cell | {"outputs": [], "execution_count": None}
    else:
        source = source.replace("](../", "](")  # the copy lies one folder higher
    return cell | {"source": source.splitlines(keepends=True)}


def student_copy(solution: Path) -> str:
    notebook = json.loads(solution.read_bytes())
    cells = [student_cell(cell) for cell in notebook["cells"] if "solution" not in cell["metadata"].get("tags", [])]
    return json.dumps(notebook | {"cells": cells}, indent=1, ensure_ascii=False) + "\n"


def main() -> None:
    for solution in sorted(EXERCISES.glob("solutions/*.ipynb")):
        (EXERCISES / solution.name).write_text(student_copy(solution), encoding="utf-8")
        print(f"Wrote notebooks/exercises/{solution.name}")


if __name__ == "__main__":
    main()
