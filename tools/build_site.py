"""Build the static site from the notebooks as they are saved, with Sphinx and MyST-NB. Nothing is executed.

The site has the repository's layout, with .html in place of .ipynb and .md. A file that a page links to comes along.
"""

import argparse
import json
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from sphinx.cmd.build import build_main

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = Path(__file__).resolve().parent / "site"
STAMP = ".hsilib-site"  # marks a folder that a later build may empty
FOLDERS = ("docs", "figures", "notebooks", "results", "hsilib", "tools", "tests", "binder")  # that pages may link into

MATHJAX_CONFIG = "TeX-AMS_CHTML-full"
MATHJAX_FILES = ["MathJax.js", f"config/{MATHJAX_CONFIG}.js"]
MATHJAX_FOLDERS = ["extensions", "jax/element", "jax/input/TeX", "jax/output/CommonHTML", "fonts/HTML-CSS/TeX/woff"]


def opening(source: Path) -> str:
    """The Markdown that a page starts with."""
    text = source.read_text("utf-8")
    return "".join(json.loads(text)["cells"][0]["source"]) if source.suffix == ".ipynb" else text


def index(root: Path) -> str:
    """The front page, and the contents that every page shows."""

    def question(lesson: Path) -> str:
        found = re.search(r"^\*\*(.+)\*\*$", opening(lesson), re.MULTILINE)
        return found[1] if found else ""

    def first_lesson(exercises: Path) -> list[str]:
        return re.findall(r"\]\(\.\./(\d\d)_", opening(exercises))

    lessons = sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))
    parts = {
        "Lessons": lessons,
        "Exercises": sorted(root.glob("notebooks/exercises/*.ipynb"), key=first_lesson),
        "Manual": [root / "README.md", *sorted(root.glob("docs/*.md"))],
        "Gallery": [root / "figures/README.md"],
    }
    lines = [
        "# Hyperspectral image classification",
        "A course that rebuilds four papers and tests their claims. These pages show the lessons with their saved",
        "results. To run them, move the sliders and do the exercises, [install the course](README.md).\n",
        *(f"- [](notebooks/{path.name})  \n  {question(path)}" for path in lessons),
    ]
    for caption, pages in parts.items():
        names = (path.relative_to(root).as_posix() for path in pages)
        lines += ["\n```{toctree}", f":caption: {caption}", ":titlesonly:", *[":hidden:"] * (pages is lessons)]
        lines += [*names, "```"]
    return "\n".join(lines) + "\n"


def prepare(root: Path, sources: Path) -> None:
    """Copy the course, and adapt what GitHub and JupyterLab show well but Sphinx would not."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.npz", "solutions")
    sources.mkdir()
    for path in root.iterdir():
        if path.name in FOLDERS:
            shutil.copytree(path, sources / path.name, ignore=ignored)
        elif path.is_file() and not path.name.startswith(".") and (path.suffix != ".ipynb"):
            shutil.copy(path, sources)
    for path in sources.rglob("*.md"):  # a table's caption becomes its page's title
        text = re.sub(r"\A\*\*(.+)\*\*\n", r"# \1\n", path.read_text("utf-8"))
        path.write_text(with_site_links(text, path), "utf-8")
    for path in sources.rglob("*.ipynb"):
        notebook = json.loads(path.read_bytes())
        notebook["metadata"].pop("widgets", None)
        for cell in notebook["cells"]:
            source = "".join(cell["source"])
            if cell["cell_type"] == "markdown":
                cell["source"] = with_site_links(source, path)
            elif cell["cell_type"] == "code":
                cell["outputs"] = [output for output in cell["outputs"] if needs_no_kernel(output)]
                tags = cell["metadata"].setdefault("tags", [])
                teaches = "live" in tags or re.search(r"^(def|class) ", source, re.MULTILINE)
                if path.parent.name == "notebooks" and (
                    path.stem.endswith("appendix") or "answer" in tags or not teaches
                ):
                    tags.append("hide-input")
        path.write_text(json.dumps(notebook), "utf-8")
    (sources / "index.md").write_text(index(sources), "utf-8")


def needs_no_kernel(output: dict) -> bool:
    data = output.get("data", {})
    return "application/vnd.jupyter.widget-view+json" not in data and data not in ({"text/plain": t} for t in ("", []))


def with_site_links(text: str, page: Path) -> str:
    """A site has no folder listings, and its anchors are GitHub's, not JupyterLab's."""

    def rewrite(link: re.Match[str]) -> str:
        words, path, fragment = link[1], link[2], link[3]
        if path and (folder := page.parent / unquote(path)).is_dir():
            return f"[{words}]({path.rstrip('/')}/README.md)" if (folder / "README.md").exists() else words
        anchor = "#" + re.sub(r"[^\w\-]", "", unquote(fragment).lower()) if fragment else ""
        return f"[{words}]({path}{anchor})"

    return re.sub(r"\[([^\[\]]+)\]\(([^():#\s]*)(#[^()\s]+)?\)", rewrite, text)


def build(root: Path, out: Path, mathjax: Path | None) -> bool:
    """Returns whether it went without a warning, such as that of a broken link."""
    with TemporaryDirectory() as scratch:
        sources, pages = Path(scratch, "sources"), Path(scratch, "pages")  # MyST-NB also writes beside the pages
        prepare(root, sources)
        options = ["--quiet", "--fail-on-warning", "--conf-dir", SETTINGS, "--doctree-dir", f"{scratch}/trees"]
        if mathjax:
            options += ["--define", f"mathjax_path=mathjax/MathJax.js?config={MATHJAX_CONFIG}"]
            for name in MATHJAX_FOLDERS:
                shutil.copytree(mathjax / name, pages / "_static/mathjax" / name)
            (pages / "_static/mathjax/config").mkdir()
            for name in MATHJAX_FILES:
                shutil.copyfile(mathjax / name, pages / "_static/mathjax" / name)
        status = build_main([*map(str, options), str(sources), str(pages)])
        (pages / STAMP).touch()
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(pages, out, dirs_exist_ok=True)
    return status == 0


def main(arguments: list[str] | None = None, root: Path = ROOT) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=root / "build" / "site", help="default: build/site")
    parser.add_argument("--mathjax", type=Path, help="a folder with MathJax 2.7 to include, for use without a network")
    options = parser.parse_args(arguments)
    out, mathjax = options.out.resolve(), options.mathjax
    if out.exists() and not (out / STAMP).exists() and (out.is_file() or any(out.iterdir())):
        parser.error(f"{out} holds something other than this site. Give --out a new or empty folder.")
    if mathjax and (missing := [name for name in MATHJAX_FILES + MATHJAX_FOLDERS if not (mathjax / name).exists()]):
        parser.error(f"{mathjax} has no {missing[0]}. Give --mathjax the top folder of MathJax 2.7.")
    if mathjax and mathjax.resolve().is_relative_to(out):
        parser.error(f"{mathjax} would be deleted with the old site. Give --mathjax a copy outside it.")
    if not build(root, out, mathjax):
        sys.exit("The site has the faults above. Mend them in the pages that they name.")
    print(f"Wrote the site. Open {out / 'index.html'}")


if __name__ == "__main__":
    main()
