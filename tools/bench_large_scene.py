"""Time `hsilib classify` on Indian Pines, mirrored to a larger size. Further options go to the command."""

import argparse
import tempfile
from pathlib import Path

from hsilib.bench.commands import timed, write_scene

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("rows", "columns", "bands"):
        parser.add_argument(name, type=int)
    size, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        write_scene(Path(folder, "scene"), size.rows, size.columns, size.bands)
        command = ["-m", "hsilib", "classify", "scene.img", "--labels", "scene.npy", "--out", "map.tif", *options]
        print("{:.0f} s on the clock, {:.2f} GB at the peak".format(*timed(command, Path(folder))))
