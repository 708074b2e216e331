"""What changes for a large scene, tried on small ones with the limits lowered."""

import gc
import threading
import time

import numpy as np
import pytest
from sample_files import write_envi

from hsilib import Classifier, read_scene
from hsilib.bench import commands
from hsilib.datasets import on_disk
from hsilib.errors import InputError


def test_a_cube_in_a_temporary_file_is_the_cube_in_memory(small, tmp_path, monkeypatch):
    cube = small.cube.copy()
    cube[..., 7], cube[3, 4] = 9, 0  # a band to drop, and a pixel without data
    path = write_envi(tmp_path, cube, "reflectance scale factor = 10000\n")
    expected, threads = read_scene(path), set(threading.enumerate())
    monkeypatch.setattr(on_disk, "LARGE", 0)
    monkeypatch.setattr("hsilib.datasets.readers.raster.BLOCK_VALUES", 1)
    scene = read_scene(path)
    (helper,) = set(threading.enumerate()) - threads
    time.sleep(3 * on_disk.PAUSE)  # its pages have been handed back by now
    assert not scene.cube.flags.owndata and scene.cube.shape == (24, 30, 199)
    np.testing.assert_array_equal(scene.cube, expected.cube)
    maps = [
        Classifier("svm").fit(part.cube, small.labels * (part.cube[..., 0] > 0)).predict(part)
        for part in (scene, expected)
    ]
    assert (maps[0] == maps[1]).all()
    del scene
    gc.collect()
    helper.join(30)
    assert not helper.is_alive()


def test_sampling_keeps_the_changes_in_a_users_own_map(small, tmp_path):
    np.save(tmp_path / "cube.npy", small.cube)
    cube = np.load(tmp_path / "cube.npy", mmap_mode="c")
    cube += 1
    pixels = np.arange(0, 720, 3)
    assert (on_disk.spectra_at(cube, pixels) == small.cube.reshape(720, -1)[pixels] + 1).all()


@pytest.mark.parametrize(("spacing", "share"), [(100, 1), (16, 0.5)])
def test_a_fold_with_hundreds_of_regions_is_tested_in_part(spacing, share):
    rows, columns = np.indices((768, 1024), np.int32)
    labels = ((rows % spacing == 0) & (columns % spacing == 0)) * (1 + rows // spacing % 2)
    folds = (labels > 0) * (1 + columns // spacing % 2)
    cube = np.dstack([rows // spacing % 2 + 1, np.full_like(rows, 5) + rows % 2])
    (answers,) = Classifier("svm", max_per_class=5).fit(cube, labels, [folds]).held_out_
    assert (answers > 0).sum() == share * (labels > 0).sum() and (answers == labels)[answers > 0].all()


def test_the_benchmark_of_commands_flags_what_is_past_its_guard(monkeypatch):
    cases = {name: commands.Case("Python", "pass", guard) for name, guard in (("loose", 1e9), ("tight", 1e-9))}
    monkeypatch.setattr(commands, "UNIT", "pass")
    monkeypatch.setattr(commands, "CASES", cases | {"broken": commands.Case("Command", "info absent.tif", 1)})
    rows = commands.measure(list(cases), 1, False)
    assert [row["slow"] for row in rows] == [False, True] and "| tight | Python |" in commands.table(rows)
    with pytest.raises(InputError, match="absent.tif"):
        commands.measure(["broken"], 1, False)
