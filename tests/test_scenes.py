"""The catalogue, and downloads from a server that the tests start themselves."""

import hashlib
import io
import threading
import zipfile
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from commands import call, write_notebook
from scipy.io import savemat

from hsilib import Run, Scene, load_scene
from hsilib.datasets import Official, RandomShare, catalog, scene_info
from hsilib.datasets.downloads import MissingFileError, RemoteFile
from hsilib.datasets.readers import read_array
from hsilib.runs.execute import execute

BODY = bytes(range(256)) * 40
SHA256 = hashlib.sha256(BODY).hexdigest()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = b"<html>Please sign in</html>" if self.path == "/page" else BODY
        self.send_response(403 if self.path == "/forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("HSILIB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as httpd:
        httpd.asked, httpd.url = [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_bad_mirrors_are_passed_over_and_the_file_is_cached(server):
    paths = ["/forbidden", "/cut", "/page", "/good"]
    file = RemoteFile("x.mat", SHA256, [server.url + path for path in paths])
    assert file.fetch().read_bytes() == file.fetch().read_bytes() == BODY
    assert server.asked == paths


@pytest.mark.parametrize(("path", "cause"), [("/forbidden", "403"), ("/cut", "Incomplete"), ("/page", "checksum")])
def test_a_failed_download_says_which_file_to_put_where(server, tmp_path, path, cause):
    with pytest.raises(MissingFileError) as caught:
        RemoteFile("x.mat", SHA256, [server.url + path]).fetch()
    assert all(part in str(caught.value) for part in ("x.mat", cause, SHA256, str(tmp_path / "cache"), "HSILIB_DATA"))
    assert not list((tmp_path / "cache").glob("*"))


def test_a_local_copy_comes_first_but_only_with_the_right_checksum(server, tmp_path):
    copy, file = tmp_path / "data/some/folder/x.mat", RemoteFile("x.mat", SHA256, [server.url + "/good"])
    copy.parent.mkdir(parents=True)
    copy.write_bytes(BODY)
    assert file.fetch() == copy and not server.asked
    copy.write_bytes(b"edited")
    assert file.fetch().read_bytes() == BODY and copy.read_bytes() == b"edited"


@pytest.fixture
def local_catalog(server, monkeypatch):
    """The catalogue, with every mirror replaced by one that refuses."""
    entries = deepcopy(catalog._catalog())
    for file in entries["files"].values():
        file["urls"] = [server.url + "/forbidden"]
    monkeypatch.setattr(catalog, "_catalog", lambda: entries)
    return entries


@pytest.mark.usefixtures("own_experiments")
def test_all_scenes_goes_on_past_missing_ones(local_catalog, tmp_path, monkeypatch, capsys):
    write_notebook(tmp_path, 'runs = [Run(s, RandomShare(1), "nearest_label") for s in ("ksc", "indian_pines")]')
    status, output = call(monkeypatch, capsys, "reproduce", "--scenes", "ksc")
    assert status == 2 and "KSC_gt.mat" in output and not list(tmp_path.rglob("*.npz"))
    status, output = call(monkeypatch, capsys, "reproduce", "--scenes", "all")
    assert status == 0 and "Left out 1 runs: on ksc" in output and len(list(tmp_path.rglob("*.npz"))) == 1


def test_a_cube_is_known_by_its_values_in_a_local_file_of_any_name(server, tmp_path):
    cube = np.arange(6000, dtype=np.uint16).reshape(10, 20, 30)
    array = {"shape": cube.shape, "dtype": "uint16", "sha256": hashlib.sha256(cube.tobytes()).hexdigest()}
    file, folder = RemoteFile("x.mat", SHA256, [server.url + "/good"], array), tmp_path / "data"
    folder.mkdir()
    savemat(folder / "x.mat", {"x": cube[::-1]})
    np.save(folder / "nearly.npy", cube + 0.5)
    (folder / "other.mat").write_bytes(bytes(9000))
    assert file.local_array("x") is None
    savemat(folder / "my scene.mat", {"values": cube.astype(float)})
    assert (file.local_array("x") == cube).all() and not server.asked


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("pavia_university_fixed", "PaviaU_rebuilt.mat"),
        ("salinas_8bit", "Salinas_8bit.mat"),
        ("ksc_8bit", "KSC_8bit.mat"),
    ],
)
def test_the_real_cubes(real_file, name, file):
    real_file(file)
    scene, info = load_scene(name, download=False), scene_info(name)
    assert (scene.cube.shape, scene.info.class_sizes) == (info.shape, info.class_sizes)
    assert ("8-bit copy" in info.title) == bool(info.lossy_copy_of) == (scene.cube.max() <= 255)


def test_a_copy_without_a_download_says_how_to_make_it(server):
    with pytest.raises(MissingFileError, match="no download. Stack the PNG files"):
        catalog.fetch_file("KSC_8bit.mat")


def test_indian_pines(pines):
    assert (pines.cube.shape, pines.info.class_sizes) == ((145, 145, 200), scene_info("indian_pines").class_sizes)
    assert sum(pines.info.class_sizes.values()) == 10249


def test_the_fixed_masks(real_file, pines):
    real_file("IndianTR123_temp123.tif")
    scene = load_scene("indian_pines_fixed", download=False)
    masks, both = Official().draw(scene, 0), (scene.labels > 0) & (pines.labels > 0)
    assert (masks.train.sum(), masks.test.sum()) == (695, 9671)
    assert (scene.labels == pines.labels)[both].mean() > 0.995
    assert scene.info.class_sizes == scene_info("indian_pines_fixed").class_sizes


def test_salinas_a(real_file):
    real_file("SalinasA_corrected.mat")
    scene = load_scene("salinas_a", download=False)
    assert (scene.cube.shape, scene.info.class_sizes) == ((83, 86, 204), scene_info("salinas_a").class_sizes)
    assert execute(Run(scene, RandomShare(5), "svm"))[0].confusion().oa > 95


@pytest.mark.parametrize("name", ["pavia_university", "pavia_centre", "salinas", "ksc", "botswana", "houston"])
def test_real_label_maps_with_generated_spectra(name, real_file, request, tmp_path):
    """The cubes are too large to keep, so three made-up bands stand in the real files' place."""
    entry = catalog._entry(name)
    parts = [entry[role] for role in ("labels", "train", "test") if role in entry]
    source = real_file(parts[0]["file"])
    labels = sum(read_array(source, part["variable"]).astype(int) for part in parts)
    local_catalog, content = request.getfixturevalue("local_catalog"), io.BytesIO()
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / source.name).write_bytes(source.read_bytes())
    cube = 100 * labels[..., None] + np.random.default_rng(0).integers(0, 20, (*labels.shape, 3))
    savemat(content, {entry["cube"]["variable"]: cube.astype(np.uint16)})
    path = tmp_path / "data" / entry["cube"]["file"]
    if "member" in entry["cube"]:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(entry["cube"]["member"], content.getvalue())
    else:
        path.write_bytes(content.getvalue())
    local_catalog["files"][path.name]["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()

    scene = load_scene(name)
    assert isinstance(scene, Scene) and scene.labels.shape == scene_info(name).shape[:2]
    assert scene.info.class_sizes == scene_info(name).class_sizes
    assert execute(Run(scene, RandomShare(1), "rf", trees=5))[0].confusion().oa > 99
