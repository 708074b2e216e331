"""A lesson in a real JupyterLab, driven through headless Chromium."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from commands import ROOT, wait_for
from playwright.sync_api import Page, expect, sync_playwright

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

HOST = "127.0.0.1"
LESSON = "notebooks/01_data.ipynb"
PATIENCE = 300  # seconds for any one step: the machine may be busy

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]
SERVER_FLAGS = [
    "--no-browser",
    "--allow-root",
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",  # the default one looks up extensions online
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # cells off the screen are in the page too
}
# With these in the temporary folder, the test neither reads nor changes the user's own Jupyter.
PRIVATE = [
    "IPYTHONDIR",
    "JUPYTER_CONFIG_DIR",
    "JUPYTER_DATA_DIR",
    "JUPYTER_RUNTIME_DIR",
    "JUPYTERLAB_SETTINGS_DIR",
    "JUPYTERLAB_WORKSPACES_DIR",
]


@dataclass(frozen=True)
class Lab:
    port: int
    token: str
    course: Path

    def status(self, path: str, token: str = "") -> int:
        with closing(HTTPConnection(HOST, self.port, timeout=PATIENCE)) as connection:
            connection.request("GET", path, headers={"Authorization": f"token {token}"} if token else {})
            return connection.getresponse().status


def answering(server: subprocess.Popen[bytes], home: Path) -> Lab | None:
    """The server's port and the token that it made up, once it accepts connections."""
    assert server.poll() is None, (home / "server.log").read_text()
    for file in (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"):
        with suppress(ValueError, ConnectionError):  # the file is half written, or the port not yet open
            info = json.loads(file.read_text())
            lab = Lab(info["port"], info["token"], Path(info["root_dir"]))
            lab.status("/api")
            return lab
    return None


def stop(server: subprocess.Popen[bytes]) -> None:
    """End the server and its kernels, by force if they do not go."""
    if server.poll() is None:
        kernels = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(60)
        for process in (server, *kernels):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    server.wait()


@pytest.fixture(scope="module")
def lab(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Lab]:
    course, home = tmp_path_factory.mktemp("course"), tmp_path_factory.mktemp("home")
    for folder in ("notebooks", "results"):
        shutil.copytree(ROOT / folder, course / folder, ignore=shutil.ignore_patterns(".*", "*.partial"))
    for plugin, values in SETTINGS.items():
        file = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("HSILIB_", "JUPYTER"))}
    variables |= {name: str(home / name) for name in PRIVATE} | {"OMP_NUM_THREADS": "1"}

    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]  # should it be taken again, the server picks another
    command = [sys.executable, "-m", "jupyterlab", f"--ip={HOST}", f"--port={port}", *SERVER_FLAGS]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=course, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield wait_for(lambda: answering(server, home), PATIENCE)
    finally:
        stop(server)


@pytest.fixture
def page() -> Iterator[Page]:
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        yield page


def test_the_server_refuses_a_request_without_its_token(lab: Lab) -> None:
    path = f"/api/contents/{LESSON}?content=0"
    assert lab.status(path) == lab.status(path, "wrong") == 403
    assert lab.status(path, lab.token) == 200


def test_a_lesson_runs_and_its_slider_redraws_the_picture(lab: Lab, page: Page) -> None:
    page.goto(f"http://{HOST}:{lab.port}/lab/tree/{LESSON}?token={lab.token}")
    notebook = page.locator(".jp-NotebookPanel")
    expect(notebook.get_by_role("heading", level=1)).to_contain_text("01")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")

    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()

    # The saved lesson has no widget, so a slider shows that the prompts below are those of this run.
    slider = notebook.get_by_role("slider").first
    errors = notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback")
    expect(slider.or_(errors).first).to_be_attached()
    expect(notebook.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    assert errors.all_inner_texts() == []
    prompts = notebook.locator(".jp-CodeCell .jp-InputArea .jp-InputPrompt").all_text_contents()
    assert all(re.fullmatch(r"\[\d+\]:", prompt) for prompt in prompts), prompts

    picture = notebook.locator(".jp-OutputArea:has(.widget-slider) .jp-RenderedImage img")
    before = picture.get_attribute("src")
    slider.press("End")
    expect(notebook.locator(".widget-readout").first).to_have_text("144")
    wait_for(lambda: picture.get_attribute("src") != before, PATIENCE)

    page.keyboard.press("Control+s")
    shown = picture.get_attribute("src").partition("base64,")[2].strip()
    wait_for(lambda: shown in (lab.course / LESSON).read_text(), PATIENCE)  # so it reopens with its picture
    assert "Box(" not in (lab.course / LESSON).read_text()
