"""The static site, and the links of the files that it is made from."""

import json
import re
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from commands import ROOT
from nbconvert.filters import markdown2html

build = runpy.run_path(str(ROOT / "tools" / "build_site.py"))["main"]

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
    tags = parsed(path).select("[href]:not(.anchor-link), [src]")
    urls = [urlsplit(tag.get("href") or tag["src"]) for tag in tags]
    return [
        ((path.parent / unquote(url.path)).resolve() if url.path else path, unquote(url.fragment))
        for url in urls
        if not url.scheme and not url.netloc
    ]


def broken_links(site: Path) -> list[str]:
    return [
        f"{page.relative_to(site)} -> {target.name}#{fragment}"
        for page in site.rglob("*.html")
        for target, fragment in links(page)
        if not (target.is_relative_to(site) and target.is_file()) or (fragment and not parsed(target).find(id=fragment))
    ]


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
        for name, text in {"README.md": readme, "figures/README.md": "# All\n## A map", "data/a b.csv": "1"}.items():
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
    assert len(page.select("main img")) == lesson.read_text("utf-8").count('"image/png": "') > 0
    assert r"\kappa = \frac{\mathrm{OA} - p_e}{1 - p_e}" in page.get_text()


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
    site = toy("[a](figures/README.md#A-map) [b](figures) [c](data/a%20b.csv) [d](data) [e](https://example.org/x.md)")
    found = {link.text: link["href"] for link in parsed(site / "README.html").select("main a")}
    assert found == {
        "a": "figures/README.html#a-map",
        "b": "figures/README.html",
        "c": "data/a%20b.csv",
        "e": "https://example.org/x.md",
    }
    assert broken_links(site) == []


@pytest.mark.parametrize("target", ["missing.md", "../outside.txt"])
def test_a_broken_link_fails_the_build(toy: Callable[..., Path], tmp_path: Path, target: str) -> None:
    (tmp_path / "outside.txt").touch()
    with pytest.raises(SystemExit, match=f"README.md links to {target}"):
        toy(f"[a]({target})")


def test_a_build_replaces_an_old_site_but_no_other_folder(toy: Callable[..., Path], tmp_path: Path) -> None:
    assert (toy("[a](data/a%20b.csv)") / "data").exists()
    assert not (toy("No links.") / "data").exists()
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
    (script,) = parsed(site / "figures/README.html").select("script[src]")
    assert script["src"].startswith("../mathjax/MathJax.js") and broken_links(site) == []
