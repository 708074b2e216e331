"""Running notebooks with papermill, several at a time."""

import hashlib
import logging
import os
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsilib.errors import InputError
from hsilib.files import write
from hsilib.processes import Processes, cause
from hsilib.reproduce.notebooks import Notebook, changes, failure, quick_values
from hsilib.workspace import Workspace

CELL_SECONDS = 3600
KERNEL_GIGABYTES = 2.0  # every lesson fits into this, as Binder demands


def execute_all(notebooks: dict[Notebook, dict[str, Any]], workspace: Workspace, jobs: int) -> list[str]:
    """Execute each notebook with its parameters, and return the failures."""
    queue = sorted(notebooks, key=lambda notebook: -notebook.path.stat().st_size)  # so that the short ones end it
    flying, failures = dict[Future[Any], Notebook](), []
    with closing(Processes({"TQDM_DISABLE": "1"})) as processes:
        while queue or flying:
            while queue and len(flying) < jobs:
                notebook = queue.pop(0)
                flying[processes.submit(execute, notebook.path, notebooks[notebook], workspace)] = notebook
            for future in wait(flying, return_when=FIRST_COMPLETED).done:
                name = flying.pop(future).name
                error = future.exception()
                problem, seconds = (f"{name} failed: {cause(error)}", 0) if error else future.result()
                print(f"FAILED {problem}" if problem else f"{name}: done in {seconds:.0f} s", flush=True)
                failures += [problem] if problem else []
    return failures


def execute(source: Path, parameters: dict[str, Any], workspace: Workspace) -> tuple[str | None, float]:
    """Write the executed notebook under `build`. In a plain call that succeeds, it also replaces `source`.

    The worked answers to a lesson's exercises are tagged `skip-execution`. Only the quick profile executes them.
    """
    import nbformat
    import papermill

    logging.disable(logging.ERROR)
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    notebook, output = Notebook(source), workspace.build / "notebooks" / source.name
    usual = notebook.defaults | (quick_values(notebook.defaults) if workspace.quick else {})
    changed = changes(parameters, usual)
    os.environ.update(replace(workspace, driven=True, lesson=notebook.name, changed=changed).variables())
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
            skip_cells_with_tag="" if workspace.quick else "skip-execution",
            extra_arguments=["--log-level=CRITICAL"],  # a kernel logs its own shutdown as an error
        )
    except papermill.PapermillExecutionError as error:
        sources = [code for code, _ in notebook.cells]
        number = sources.index(error.source) + 1 if error.source in sources else error.cell_index + 1
        problem = failure(source.stem, number, error.source, cause(InputError(f"{error.ename}: {error.evalue}")))
        return f"{problem}\n  The traceback is in {output}", 0
    if workspace.tracked and source.read_bytes() == before:  # someone may have edited it meanwhile
        saved = nbformat.reads(before.decode(), 4)
        _settle(executed, saved, notebook.defaults)
        if _lasting(executed) != _lasting(saved):
            write(source, nbformat.writes(executed) + "\n")
    return None, time.perf_counter() - start


def _settle(executed: Any, saved: Any, defaults: dict[str, Any]) -> None:
    """Drop what differs from one execution or machine to the next, and note what the outputs belong to."""
    for name in ("papermill", "widgets"):
        executed.metadata.pop(name, None)
    executed.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    code = "\0".join(cell.source for cell in executed.cells if cell.cell_type == "code")
    digest = hashlib.sha256(code.encode()).hexdigest()[:16]
    executed.metadata.hsilib = saved.metadata.get("hsilib", {}) | {"defaults": defaults, "code": digest}
    for cell in executed.cells:
        cell.metadata = {
            name: value
            for name, value in cell.metadata.items()
            if name not in ("papermill", "execution") and value != []
        }
        outputs = cell.get("outputs", [])
        outputs[:] = [output for output in outputs if output.get("data") != {"text/plain": ""}]  # wiped progress
        for index in reversed(range(1, len(outputs))):  # where a stream is cut into pieces is a matter of timing
            if outputs[index].get("name") and outputs[index]["name"] == outputs[index - 1].get("name"):
                outputs[index - 1]["text"] += outputs.pop(index)["text"]


def _lasting(notebook: Any) -> Any:
    """What has to differ for a notebook to be saved again. A cell tagged `live` trains or times on this machine."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [bool(cell.outputs) if "live" in cell.metadata.get("tags", []) else cell.outputs for cell in cells]
    return notebook.metadata.get("hsilib"), [cell.execution_count for cell in cells], outputs
