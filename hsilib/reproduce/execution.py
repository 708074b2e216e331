"""Running notebooks with papermill, several at a time."""

import logging
import os
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from pathlib import Path
from typing import Any

from hsilib.files import write
from hsilib.processes import Processes
from hsilib.reproduce.notebooks import Notebook, failure
from hsilib.workspace import Workspace

CELL_SECONDS = 3600


def execute_all(notebooks: dict[Notebook, dict[str, Any]], workspace: Workspace, jobs: int) -> list[str]:
    """Execute each notebook with its parameters, and return the failures."""
    queue, flying, failures = list(notebooks), dict[Future[Any], Notebook](), []
    with closing(Processes(workspace.variables())) as processes:
        while queue or flying:
            while queue and len(flying) < jobs:
                notebook = queue.pop(0)
                output = workspace.build / "notebooks" / notebook.path.name
                keep = workspace.mode == "main" and not notebooks[notebook]
                flying[processes.submit(execute, notebook.path, output, notebooks[notebook], keep)] = notebook
            for future in wait(flying, return_when=FIRST_COMPLETED).done:
                name = flying.pop(future).name
                problem, seconds = (
                    (f"{name} failed: {future.exception()!r}", 0) if future.exception() else future.result()
                )
                print(f"FAILED {problem}" if problem else f"{name}: done in {seconds:.0f} s", flush=True)
                failures += [problem] if problem else []
    return failures


def execute(source: Path, output: Path, parameters: dict[str, Any], keep: bool) -> tuple[str | None, float]:
    """Write the executed notebook to `output`. With `keep`, and only after success, it also replaces `source`."""
    import nbformat
    import papermill

    logging.disable(logging.ERROR)
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    before, start = source.read_bytes(), time.perf_counter()
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        executed = papermill.execute_notebook(
            source,
            output,
            parameters,
            kernel_name="python3",
            cwd=source.parent,
            progress_bar=False,
            request_save_on_cell_execute=False,
            execution_timeout=CELL_SECONDS,
            extra_arguments=["--log-level=CRITICAL"],  # a kernel logs its own shutdown as an error
        )
    except papermill.PapermillExecutionError as error:
        sources = [code for code, _ in Notebook(source).cells]
        number = sources.index(error.source) + 1 if error.source in sources else error.cell_index + 1
        problem = failure(source.stem, number, error.source, f"{error.ename}: {error.evalue}")
        return f"{problem}\n  The traceback is in {output}", 0
    if keep and source.read_bytes() == before:  # someone may have edited it meanwhile
        write(source, nbformat.writes(_without_timings(executed)) + "\n")
    return None, time.perf_counter() - start


def _without_timings(notebook: Any) -> Any:
    """Drop what differs from one execution or machine to the next."""
    for name in ("papermill", "widgets"):
        notebook.metadata.pop(name, None)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        cell.metadata = {
            name: value
            for name, value in cell.metadata.items()
            if name not in ("papermill", "execution") and value != []
        }
    return notebook
