"""Time `hsilib classify` on Indian Pines, mirrored to a larger size. For Linux. Further options go to the command."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio

from hsilib import load_scene


def write_scene(folder: Path, rows: int, columns: int, bands: int) -> None:
    """An ENVI cube of 16-bit counts, written band by band so that this process stays small, and its labels."""
    scene = load_scene("indian_pines")

    def mirrored(image: np.ndarray) -> np.ndarray:
        return np.pad(image, ((0, rows), (0, columns)), "symmetric")[:rows, :columns]

    grid = {"height": rows, "width": columns, "dtype": "uint16", "transform": rasterio.Affine.scale(20, -20)}
    with rasterio.Env(GDAL_CACHEMAX=16), rasterio.open(folder / "scene.img", "w", "ENVI", count=bands, **grid) as file:
        for band in range(bands):
            file.write(mirrored(scene.cube[:, :, band]), band + 1)
    np.save(folder / "labels.npy", mirrored(scene.labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("rows", "columns", "bands"):
        parser.add_argument(name, type=int)
    size, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        write_scene(Path(folder), size.rows, size.columns, size.bands)
        command = [
            sys.executable,
            "-m",
            "hsilib",
            "classify",
            "scene.img",
            "--labels",
            "labels.npy",
            "--out",
            "map.tif",
        ]
        start = time.perf_counter()
        subprocess.run([*command, *options], cwd=folder, check=True)
        seconds = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{seconds:.0f} s on the clock, {processor:.0f} s of processor time, {gigabytes:.2f} GB at the peak")


if __name__ == "__main__":
    main()
