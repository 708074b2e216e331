"""ENVI files: a text header, and beside it a file of raw values."""

import io
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hsilib.datasets.readers.gdal import from_dataset, open_dataset
from hsilib.datasets.readers.raster import MAX_VALUES, Raster, size_text
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

DATA_SUFFIXES = {"", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin"}
# Previews, notes and exports that often share the header's name. Any other suffix may be the data.
OTHER_SUFFIXES = {
    *(".hdr", ".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".mat", ".npy", ".npz", ".h5", ".nc", ".zip", ".gz"),
    *(".txt", ".csv", ".log", ".xml", ".json", ".md", ".pdf", ".sta", ".enp", ".ovr", ".aux", ".prj", ".shp"),
}

# GDAL reads on with a default where one of these is absent or misspelt, and the values come out scrambled.
# Each has a pattern, the same in words, and the value to assume when it is absent.
LAYOUT = {
    "data type": (r"[1-69]|1[2-5]", "a code such as 4 (float32) or 12 (uint16)", ""),
    "interleave": (r"bsq|bil|bip", "bsq, bil or bip", ""),
    "byte order": (r"[01]", "0 (little-endian) or 1 (big-endian)", "0"),
    "header offset": (r"\d+", "a number of bytes", "0"),
    "file compression": (r"0", "0, with the data file decompressed", "0"),
    "data ignore value": (r"[-+]?(nan|inf|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", "one number, such as -9999", "nan"),
    **dict.fromkeys(("samples", "lines", "bands"), (r"\d+", "a whole number", "")),
}


def find_header(data: Path) -> Path | None:
    """x.bil.hdr, or else x.hdr, in any letter case."""
    if data.suffix.lower() in OTHER_SUFFIXES:
        return None
    headers = [file for file in sorted(data.parent.iterdir()) if file.suffix.lower() == ".hdr" and file.is_file()]
    for spelling in (str, _fold):
        for stem in (data.name, data.stem):
            for header in headers:
                if spelling(header.stem) == spelling(stem):
                    return header
    return None


def find_data(header: Path) -> Path:
    named = [
        file for file in sorted(header.parent.iterdir()) if _fold(header.stem) in map(_fold, (file.name, file.stem))
    ]
    paired = [file for file in named if file.is_file() and (own := find_header(file)) and own.samefile(header)]
    found = (
        [file for file in paired if _fold(file.name) == _fold(header.stem)]
        or [file for file in paired if file.suffix.lower() in DATA_SUFFIXES]
        or paired
    )
    if not found:
        others = ", ".join(file.name for file in named if file.name != header.name)
        raise InputError(
            f"{header} is an ENVI header whose data file is missing. Put the data beside it under the same name, "
            f"such as {header.stem} or {header.stem}.img." + (f" To read {others}, give that path." if others else "")
        )
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise InputError(f"{header} could describe several files: {names}. Give the path of the data file instead.")
    return found[0]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def open_envi(header: Path, data: Path) -> Iterator[Raster]:
    text = _tidy(header.read_text(encoding="utf-8-sig", errors="replace"))
    if text.startswith(b"ENVI") and text.count(b"{") > text.count(b"}"):
        raise InputError(f'{header} has a "{{" that is never closed, which hides the fields after it. Add the "}}".')

    # Left alone, GDAL would choose a header for itself. It is shown this one, and the data, under fixed names.
    def opener(name: str, mode: str = "rb") -> IO[bytes]:
        if name == "envi.hdr":
            return io.BytesIO(text)
        if name == "envi":
            return data.open("rb")
        raise FileNotFoundError(name)

    if data.stat().st_size == 0:
        raise InputError(f"{data} is empty, so it is shorter than {header.name} says. Copy it again.")
    data.open("rb").close()  # GDAL would report a lack of permission as a fault in the header
    refusal = (
        f'{header} is not a usable ENVI header. It must be UTF-8 text that starts with the line "ENVI" and gives '
        'samples, lines, bands, interleave and a known data type, as in "bands = 200". Correct it or export it again.'
    )
    with open_dataset("envi", "ENVI", refusal, opener) as dataset:
        fields = {key.lower().replace("_", " "): value.strip() for key, value in dataset.tags(ns="ENVI").items()}
        _check_layout(header, fields, dataset.count)
        raster = from_dataset(dataset, data, "ENVI")
        raster.chunk = None
        _check_length(raster, header, data, int(fields.get("header offset", 0)))
        centres, unit = _items(fields.get("wavelength", "")), fields.get("wavelength units", "")
        raster.wavelengths = to_nanometres(centres, unit, dataset.count)
        if centres and len(centres) != dataset.count:
            raster.notes.append(
                f"{header} lists {len(centres)} wavelengths for {dataset.count} bands. They are ignored."
            )
        raster.bad_bands = _bad_bands(header, _items(fields.get("bbl", "")), dataset.count)
        raster.class_names = dict(enumerate(_items(fields.get("class names", ""))))
        yield raster


def _tidy(text: str) -> bytes:
    """GDAL takes `;` comments for fields, and silently ends the header at a line of 10,000 characters."""
    text = re.sub(r"(?m)^[ \t]*;.*\n?", "", text)
    text = re.sub(r"(?m)^([^{\n]*=[^{;\n]*);.*", r"\1", text)
    return re.sub(r"\{[^}]*\}", lambda braces: braces[0].replace(",", ",\n"), text).lstrip().encode()


def _items(braces: str) -> list[str]:
    inside = braces.partition("}")[0].strip("{ \t").removesuffix(",")
    return [item.strip() for item in inside.split(",")] if inside else []


def _check_layout(header: Path, fields: dict[str, str], bands: int) -> None:
    for key, (pattern, expected, default) in LAYOUT.items():
        value = fields.get(key) or default
        if not re.fullmatch(pattern, value.lower()) and (key != "interleave" or bands > 1):
            found = f'has "{key} = {value}"' if value else f'has no "{key}"'
            raise InputError(f"{header} {found}. Set it to {expected}.")


def _check_length(raster: Raster, header: Path, data: Path, offset: int) -> None:
    """GDAL fills the rest of a short file with zeros."""
    values = math.prod(raster.shape)
    expected, found = offset + values * raster.dtype.itemsize, data.stat().st_size
    message = (
        f"{data} is {'shorter' if found < expected else 'longer'} than its header says: it has {found:,} bytes, and "
        f"{size_text(raster.shape)} values of {raster.dtype} after an offset of {offset} take {expected:,}. "
        f"Copy it again, or correct samples, lines, bands, data type or header offset in {header.name}."
    )
    if found < expected and values <= MAX_VALUES:  # a larger one is never read, but can still be described
        raise InputError(message)
    if found != expected:
        raster.notes.append(message)


def _bad_bands(header: Path, flags: list[str], bands: int) -> list[int]:
    try:
        good = [float(flag) for flag in flags]
    except ValueError as error:
        raise InputError(
            f"{header} has a bbl that is not a list of 0 and 1 ({error}). Correct or remove it."
        ) from error
    if good and len(good) != bands:
        raise InputError(f"{header} has a bbl of {len(good)} flags for {bands} bands. Correct or remove it.")
    return [band for band, flag in enumerate(good) if flag == 0]
