"""Exposure, time and position in EXIF tags."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, TiffImagePlugin

GPS_PLACEHOLDER = (ExifTags.IFD.GPSInfo + 1, "I", 1, 0, True)
"""tifffile will not write a pointer to a GPS directory, so `attach_gps` makes one of this tag."""


def _number(value: Any) -> float:
    return value[0] / value[1] if isinstance(value, tuple) else float(value)


def exif_facts(tags: dict[str, Any], gps: dict[str, Any]) -> dict[str, Any]:
    """`Frame` fields from tags by name. Rationals may be numbers or pairs."""
    facts: dict[str, Any] = {}
    if "ExposureTime" in tags:
        facts["exposure_ms"] = 1000 * _number(tags["ExposureTime"]) or None
    if time := tags.get("DateTimeOriginal") or tags.get("DateTime"):
        day, _, clock = str(time).partition(" ")
        facts["time"] = f"{day.replace(':', '-')}T{clock}".rstrip("T")
    position = {}
    for name, negative in (("Latitude", "S"), ("Longitude", "W")):
        parts = np.array(gps.get(f"GPS{name}", [np.nan] * 3), float)
        if parts.size == 6:
            parts = parts[::2] / np.where(parts[1::2], parts[1::2], np.nan)
        position[name.lower()] = float(parts @ [1, 1 / 60, 1 / 3600]) * (
            -1 if gps.get(f"GPS{name}Ref") == negative else 1
        )
    if np.isfinite(list(position.values())).all():
        if "GPSAltitude" in gps:
            position["altitude"] = _number(gps["GPSAltitude"]) * (-1 if gps.get("GPSAltitudeRef") in (1, b"\1") else 1)
        facts["gps"] = position
    return facts


def tiff_facts(page: tifffile.TiffPage) -> dict[str, Any]:
    tags = {name: page.tags.valueof(name) for name in ("ExposureTime", "DateTime") if name in page.tags}
    return exif_facts(tags | page.tags.valueof("ExifTag", {}), page.tags.valueof("GPSTag", {}))


def block_facts(block: bytes) -> dict[str, Any]:
    exif = Image.Exif()
    exif.load(block)
    tags = {ExifTags.TAGS.get(code, ""): v for code, v in (dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)).items()}
    return exif_facts(
        tags, {ExifTags.GPSTAGS.get(code, ""): v for code, v in exif.get_ifd(ExifTags.IFD.GPSInfo).items()}
    )


def attach_gps(path: Path, position: dict[str, float]) -> None:
    """Append a GPS directory to a little-endian TIFF that was written with `GPS_PLACEHOLDER`."""
    with tifffile.TiffFile(path) as tiff:
        tag, big = tiff.pages.first.tags[GPS_PLACEHOLDER[0]], tiff.is_bigtiff
    names = ExifTags.GPS
    with path.open("r+b") as file:
        directory = TiffImagePlugin.ImageFileDirectory_v2(file.read(16 if big else 8), group=ExifTags.IFD.GPSInfo)
        directory[names.GPSVersionID] = b"\2\3\0\0"
        for code, degrees, signs in (
            (names.GPSLatitude, position["latitude"], "NS"),
            (names.GPSLongitude, position["longitude"], "EW"),
        ):
            minutes, microseconds = divmod(round(abs(degrees) * 3600e6), 60_000_000)
            directory[code - 1] = signs[degrees < 0]
            directory[code] = (*divmod(minutes, 60), TiffImagePlugin.IFDRational(microseconds, 10**6))
        if "altitude" in position:
            directory[names.GPSAltitudeRef] = bytes([position["altitude"] < 0])
            directory[names.GPSAltitude] = TiffImagePlugin.IFDRational(round(abs(position["altitude"]) * 1000), 1000)
        start = file.seek(-file.seek(0, 2) % 2, 2)
        file.write(directory.tobytes(start))
        file.seek(tag.offset)
        file.write(struct.pack("<HHQQ" if big else "<HHII", ExifTags.IFD.GPSInfo, 16 if big else 4, 1, start))
