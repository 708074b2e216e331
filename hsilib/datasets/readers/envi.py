"""ENVI headers. GDAL says what one means; we refuse those where it would read on with a wrong default."""

import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hsilib.datasets.readers.gdal import from_dataset, open_dataset
from hsilib.datasets.readers.raster import MAX_VALUES, Raster, size_text
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

DATA_SUFFIXES = {"", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin"}
TIFF_SUFFIXES = {".tif", ".tiff"}
# Previews, notes and exports that often share the header's name. Any other suffix may be the data.
OTHER_SUFFIXES = re.compile(
    r"\.(hdr|png|jpe?g|jp2|bmp|vrt|tfw|mat|np[yz]|h5|nc|zip|txt|csv|log|xml|(geo)?json|md|pdf|sta|enp|ovr|aux|roi"
    r"|prj|sh[px]|dbf|cpg|gpkg|model)"
)
NUMBER = r"[-+]?(nan|inf|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)"
# For each field: a pattern, the same in words, and the value to assume when it is absent.
LAYOUT = {
    "data type": (r"[1-69]|1[2-5]", "a code such as 4 (float32) or 12 (uint16)", ""),
    "interleave": (r"bsq|bil|bip", "bsq, bil or bip", ""),
    "byte order": (r"[01]", "0 (little-endian) or 1 (big-endian)", "0"),
    "header offset": (r"\d+", "a number of bytes", "0"),
    "data ignore value": (NUMBER, "one number, such as -9999", "nan"),
    "reflectance scale factor": (NUMBER, "one number, such as 10000", "1"),
    "map info": (rf"\{{(?!([^,]*,)(\s*{NUMBER}\s*,){{8}}).*", "a list with decimal points, not commas", "{"),
    **dict.fromkeys(("samples", "lines", "bands"), (r"\d+", "a whole number", "")),
}
USED = "|".join([*LAYOUT, "bbl", "wavelength", "class names", "data gain values", "data offset values"])


def find_header(data: Path) -> Path | None:
    """x.bil.hdr, or else x.hdr, in any letter case. That of a TIFF must say so, or have no raw data beside it."""
    if OTHER_SUFFIXES.fullmatch(data.suffix.lower()):
        return None
    files = sorted(data.parent.iterdir())
    headers = [file for file in files if file.suffix.lower() == ".hdr" and file.is_file()]
    for spelling in (str, _fold):
        for header in (h for stem in (data.name, data.stem) for h in headers if spelling(h.stem) == spelling(stem)):
            if data.suffix.lower() not in TIFF_SUFFIXES:
                return header
            text, namesakes = header.read_bytes(), (f for f in files if header.stem in (f.name, f.stem) and f != data)
            alone = b"ENVI" in text[:20] and all(OTHER_SUFFIXES.fullmatch(f.suffix.lower()) for f in namesakes)
            if alone or re.search(rb"(?i)file\W+type\W+tiff", text):
                return header
    return None


def find_data(header: Path) -> Path:
    named = (f for f in sorted(header.parent.iterdir()) if _fold(header.stem) in map(_fold, (f.name, f.stem)))
    paired = [file for file in named if file.is_file() and (own := find_header(file)) and own.samefile(header)]
    exact = [file for file in paired if _fold(file.name) == _fold(header.stem)]
    found = exact or [file for file in paired if file.suffix.lower() in DATA_SUFFIXES] or paired
    if not found:
        raise InputError(f"{header} is an ENVI header whose data file is missing. Put {header.stem}.img beside it.")
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise InputError(f"{header} could describe several files: {names}. Give the path of the data file instead.")
    return found[0]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def open_envi(header: Path, data: Path, tiff: Raster | None = None) -> Iterator[Raster]:
    """`tiff` is the data file, opened, if it is a TIFF. The header then adds to what that says."""
    # Only the layout changes. GDAL wants a list to start on its field's line, and no line of 10,000 characters.
    text = header.read_text(encoding="utf-8-sig", errors="replace").replace("\xa0", " ").lstrip()
    text = re.sub(r"(?m)^[ \t]*;[^}\n]*$", "", re.sub(r"=\s*\{", "= {", text))
    text = re.sub(r"(?m)^.{9000,}", lambda line: re.sub(r"(.{4000}.*?[, ])", "\\1\n", line[0]), text)

    # Left alone, GDAL would choose a header for itself. It is shown this one, and the data, under fixed names.
    def opener(name: str, mode: str = "rb") -> IO[bytes]:
        if name not in ("envi", "envi.hdr"):
            raise FileNotFoundError(name)
        return data.open("rb") if name == "envi" else io.BytesIO(text.encode())

    if data.stat().st_size == 0:
        raise InputError(f"{data} is empty, so it is shorter than {header.name} says. Copy it again.")
    refusal = (
        f'{header} is not a usable ENVI header. It must be UTF-8 text that starts with the line "ENVI" and gives '
        'samples, lines, bands, interleave and a known data type, as in "bands = 200". Correct it or export it again.'
    )
    with open_dataset("envi", refusal, driver="ENVI", opener=opener) as dataset:
        fields = {key.lower().replace("_", " "): value.strip() for key, value in dataset.tags(ns="ENVI").items()}
        if not dataset.transform.is_identity and (place := re.search(r"(?ims)^\s*map info\s*= (\{.*?\})", text)):
            fields["map info"] = " ".join(place[1].split())  # GDAL uses it, but does not list it if it holds a "="
        _check_fields(header, text, fields, dataset.count)
        raster = from_dataset(dataset, data)
        raster.chunk, raster.files = None, [str(header), str(data)]
        raster.scale = raster.scale / (float(fields.get("reflectance scale factor", "").partition(";")[0] or 0) or 1)
        centres, unit = _items(fields.get("wavelength", "")), fields.get("wavelength units", "")
        raster.wavelengths = to_nanometres(centres, unit, dataset.count)
        raster.bad_bands = [band for band, flag in enumerate(_items(fields.get("bbl", ""))) if not float(flag)]
        raster.class_names = dict(enumerate(_items(fields.get("class names", ""))))
        if tiff:
            raster = _added(tiff, raster, header)
        elif not fields.get("file compression", "0").startswith("1"):
            _check_length(raster, header, data, int(fields.get("header offset", "").partition(";")[0] or 0))
        if not (tiff or fields.get("byte order")) and raster.dtype.itemsize > 1:
            raster.notes.append("Assumed this machine's byte order, since the header gives none.")
        if centres and len(centres) != dataset.count:
            raster.notes.append(f"{header} lists {len(centres)} wavelengths for {dataset.count} bands: ignored.")
            warnings.warn(raster.notes[-1], stacklevel=1)
        yield raster


def _added(tiff: Raster, envi: Raster, header: Path) -> Raster:
    if tiff.shape != envi.shape:
        raise InputError(f"{header} is for {size_text(envi.shape)} values, not {size_text(tiff.shape)}. Correct it.")
    unset = [name for name in ("nodata", "wavelengths", "crs", "transform", "gcps") if getattr(tiff, name) is None]
    for name in unset + ["scale", "offset"] * bool((tiff.scale == 1).all() and not tiff.offset.any()):
        setattr(tiff, name, getattr(envi, name))
    tiff.bad_bands, tiff.files = sorted({*tiff.bad_bands, *envi.bad_bands}), tiff.files + envi.files
    tiff.class_names |= envi.class_names
    return tiff


def _items(braces: str) -> list[str]:
    inside = braces.partition("}")[0].strip("{ \t").removesuffix(",")
    return [item.strip() for item in inside.split(",")] if inside else []


def _check_fields(header: Path, text: str, fields: dict[str, str], bands: int) -> None:
    outside_lists = re.sub(r"\{[^{}]*\}", "", text)
    for key in re.findall(rf"(?m)^\s*({USED})\s*=", outside_lists.lower()):
        if key not in fields:
            raise InputError(f'{header} has a "{{" that is never closed, which hides "{key}". Add the "}}".')
    for key, (pattern, expected, default) in LAYOUT.items():
        value = fields.get(key, "").partition(";")[0].strip() or default
        if not re.fullmatch(pattern, value.lower()) and (key != "interleave" or bands > 1):
            found = f'has "{key} = {value}"' if value else f'has no "{key}"'
            raise InputError(f"{header} {found}. Set it to {expected}.")
    for key in ("bbl", "data gain values", "data offset values"):  # GDAL ignores a list of another length
        items = _items(fields.get(key, ""))
        if items and (len(items) != bands or not all(re.fullmatch(NUMBER, item.lower()) for item in items)):
            raise InputError(f'{header} has {len(items)} items in "{key}" for {bands} bands. Give one number for each.')


def _check_length(raster: Raster, header: Path, data: Path, offset: int) -> None:
    """GDAL fills the rest of a short file with zeros."""
    expected, found = offset + math.prod(raster.shape) * raster.dtype.itemsize, data.stat().st_size
    message = (
        f"{data} is {'shorter' if found < expected else 'longer'} than its header says: it has {found:,} bytes, and "
        f"{size_text(raster.shape)} values of {raster.dtype} after an offset of {offset} take {expected:,}. "
        f"Copy it again, or correct samples, lines, bands, data type or header offset in {header.name}."
    )
    if found < expected and math.prod(raster.shape) <= MAX_VALUES:  # a larger one is never read, but is described
        raise InputError(message)
    if found > expected:
        raster.notes.append(message)
        warnings.warn(message, stacklevel=1)
