"""The static site, and the links of the files that it is made from."""

import json
import re
import runpy
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from commands import ROOT
from nbconvert.filters import markdown2html
from playwright.sync_api import expect, sync_playwright

build = runpy.run_path(str(ROOT / "tools" / "build_site.py"))["main"]

pytestmark = pytest.mark.filterwarnings("ignore::sphinx.deprecation.RemovedInSphinx11Warning")

FOLDERS = ("docs", "figures", "notebooks", "results")
SOURCES = sorted(
    path
    for path in [*ROOT.glob("*.md"), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
    if path.suffix in (".md", ".ipynb") and ".ipynb_checkpoints" not in path.parts
)


@cache
def parsed(path: Path) -> BeautifulSoup:
    """A page of the site, or the prose of a source with that of its saved outputs."""
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        text = markdown2html(text)
    elif path.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
        prose = [cell["source"] for cell in cells if cell["cell_type"] == "markdown"]
        prose += [data.get("text/markdown", data.get("text/html", "")) for data in outputs]
        text = "".join(markdown2html("".join(part)) for part in prose if not "".join(part).startswith("```"))
    return BeautifulSoup(text, "html.parser")


def links(path: Path) -> list[tuple[Path, str]]:
    """The file and the fragment of each internal link. Browsers and JupyterLab both start from the file's folder."""
    page = path.read_text("utf-8") if path.suffix == ".html" else str(parsed(path))
    tags = re.findall(r'<(?![^>]*anchor-link)\w[^>]* (?:href|src)="([^"]+)"', page)
    urls = [urlsplit(address) for address in tags]
    return [
        ((path.parent / unquote(url.path)).resolve() if url.path else path, unquote(url.fragment))
        for url in urls
        if not url.scheme and not url.netloc
    ]


def broken_links(site: Path) -> list[str]:
    return [
        f"{page.relative_to(site)} -> {target.name}#{fragment}"
        for page in site.rglob("*.html")
        if "_static" not in page.parts
        for target, fragment in links(page)
        if not (target.is_relative_to(site) and target.is_file()) or (fragment and fragment not in anchors(target))
    ]


@cache
def anchors(page: Path) -> set[str]:
    return set(re.findall(r' id="([^"]+)"', page.read_text("utf-8")))


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Path:
    out = tmp_path_factory.mktemp("site").resolve()
    build(["--out", str(out)])
    return out


@pytest.fixture
def toy(tmp_path: Path) -> Callable[..., Path]:
    """Builds the site of a course that has only a README with the given text, a gallery and one data file."""

    def build_toy(readme: str, *arguments: str) -> Path:
        root = tmp_path.resolve() / "course"
        readme = f"# Toy\n\n{readme}"
        for name, text in {"README.md": readme, "figures/README.md": "# All\n## A map", "docs/a b.csv": "1"}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        build(list(arguments), root)
        return root / "build" / "site"

    return build_toy


def test_every_link_on_the_site_works(site: Path) -> None:
    assert broken_links(site) == []


def test_the_index_leads_to_the_whole_course(site: Path) -> None:
    patterns = ("notebooks/*.ipynb", "notebooks/exercises/*.ipynb", "README.md", "docs/*.md", "figures/README.md")
    wanted = {site / path.relative_to(ROOT).with_suffix(".html") for pattern in patterns for path in ROOT.glob(pattern)}
    assert wanted <= {target for target, _ in links(site / "index.html")}
    assert not (site / "notebooks/exercises/solutions").exists()


def test_a_lesson_keeps_its_pictures_and_equations(site: Path) -> None:
    lesson = ROOT / "notebooks/02_first_classifier.ipynb"
    page = parsed(site / "notebooks/02_first_classifier.html")
    assert len(page.select("article img")) == lesson.read_text("utf-8").count('"image/png": "') > 0
    assert page.select("article .math") and page.select("details.above-input")


def test_a_worked_answer_is_folded_though_it_defines_a_function(site: Path) -> None:
    page = parsed(site / "notebooks/02_first_classifier.html")
    folded = "".join(part.get_text() for part in page.select("details.above-input"))
    assert "def accuracy(" in folded and "def three_scores(" not in folded


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_links_work_in_jupyterlab(source: Path) -> None:
    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]", text.lower())

    for target, fragment in links(source):
        assert target.exists() and target.is_relative_to(ROOT), f"{target} is not in the repository"
        parts = target.relative_to(ROOT).parts
        assert not any(part.startswith(".") for part in parts), f"JupyterLab does not serve the hidden {target}"
        assert parts[:1] != ("build",), f"{target} is not in a fresh checkout"
        if fragment:
            headings = [words(heading.get_text()) for heading in parsed(target).select("h1, h2, h3, h4, h5, h6")]
            assert words(fragment) in headings, f"{target} has no heading #{fragment}"


def test_links_to_headings_files_and_folders_are_rewritten(toy: Callable[..., Path]) -> None:
    site = toy("[a](figures/README.md#A-map) [b](figures) [c](docs/a%20b.csv) [d](docs) [e](https://example.org/x.md)")
    found = {link.text: link["href"] for link in parsed(site / "README.html").select("article p a")}
    assert (site / unquote(found.pop("c"))).read_text() == "1"
    assert found == {"a": "figures/README.html#a-map", "b": "figures/README.html", "e": "https://example.org/x.md"}


def test_a_broken_link_fails_the_build(toy: Callable[..., Path], tmp_path: Path, capsys) -> None:
    (tmp_path / "outside.txt").touch()
    with pytest.raises(SystemExit, match="faults"):
        toy("[a](missing.md) [b](../outside.txt)")
    assert re.search("README.md.*missing.*\n.*README.md.*outside", capsys.readouterr().err)


def test_a_build_replaces_an_old_site_but_no_other_folder(toy: Callable[..., Path], tmp_path: Path) -> None:
    old = tmp_path / "course/build/site"
    old.mkdir(parents=True)
    for name in (".hsilib-site", "old.html"):
        (old / name).touch()
    assert not (toy("No links.") / "old.html").exists()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    with pytest.raises(SystemExit):
        toy("", "--out", str(tmp_path / "mine"))
    assert (tmp_path / "mine/notes.txt").exists()


def test_with_a_local_mathjax_no_script_comes_from_the_network(
    toy: Callable[..., Path], tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    mathjax = tmp_path / "mathjax"
    for name in (
        "config",
        "extensions",
        "jax/element",
        "jax/input/TeX",
        "jax/output/CommonHTML",
        "fonts/HTML-CSS/TeX/woff",
    ):
        (mathjax / name).mkdir(parents=True)
    with pytest.raises(SystemExit):
        toy("$x$", "--mathjax", str(mathjax))
    assert "top folder of MathJax 2.7" in capsys.readouterr().err

    for name in ("MathJax.js", "config/TeX-AMS_CHTML-full.js"):
        (mathjax / name).touch()
    site = toy("$x$", "--mathjax", str(mathjax))
    scripts = [script["src"] for script in parsed(site / "README.html").select("script[src]")]
    assert any("mathjax/MathJax.js" in script for script in scripts) and not any("//" in script for script in scripts)
    assert broken_links(site) == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_a_saved_lesson_can_be_read_on_a_phone(toy: Callable[..., Path], tmp_path: Path) -> None:
    import base64

    import pandas as pd
    from matplotlib.figure import Figure

    from hsilib.plots.save import png
    from hsilib.plots.tables import Layout

    table = pd.DataFrame([{"claim": "It helps", **{f"score {n}": 10.25 for n in range(12)}, "verdict": "holds"}])
    outputs = [
        {"application/vnd.jupyter.widget-view+json": {"model_id": "0"}, "text/plain": "VBox(children=())"},
        {"image/png": base64.b64encode(png(Figure((9, 2)).gca().figure)).decode()},
        {"text/html": Layout.of(table).html("Claims", "")},
    ]
    cells = [
        nbformat.v4.new_markdown_cell("# A lesson on aardvarks"),
        nbformat.v4.new_code_cell("draw()", outputs=[nbformat.v4.new_output("display_data", data) for data in outputs]),
    ]
    (tmp_path / "course/notebooks").mkdir(parents=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "course/notebooks/10_toy.ipynb")
    site = toy("")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(f"{(site / 'search.html').as_uri()}?q=aardvarks")
        page.locator("#search-results a[href*='10_toy']").first.click()
        expect(page.get_by_text("Show the code")).to_be_visible()
        page.wait_for_load_state()
        assert "VBox" not in page.content() and page.evaluate("document.documentElement.scrollWidth") == 390
        for distance in (0, 200, 2000):
            page.locator("article table").evaluate(f"table => table.parentElement.scrollLeft = {distance}")
            boxes = [page.get_by_role("cell", name=name).bounding_box() for name in ("It helps", "holds")]
            assert all(0 <= box["x"] <= 390 - box["width"] for box in boxes)
        page.locator("button.primary-toggle:visible").click()
        expect(page.get_by_role("link", name="Toy", exact=True).first).to_be_in_viewport()
        page.reload()
        page.locator("article img").click()
        page.wait_for_url("**/*.png")
