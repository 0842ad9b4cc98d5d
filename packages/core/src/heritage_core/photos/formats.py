"""Which files are pictures, and which of those can be read."""

from collections.abc import Collection
from pathlib import Path, PurePath

PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "JPEG2000", "PPM")


def _suffixes(names: str) -> frozenset[str]:
    """The file suffixes, with their dots, for a list of `names` with spaces between them."""
    return frozenset(f".{name}" for name in names.split())


READABLE_SUFFIXES = _suffixes(
    "avif bmp gif heic heif hif j2k jfif jp2 jpe jpeg jpg mpo pbm pgm png ppm tif tiff webp"
)
RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mef mos mrw nef nrw orf ori pef raf raw"
    " rw2 rwl sr2 srf srw x3f"
)
OTHER_PICTURE_SUFFIXES = _suffixes(
    "bpg dds exr hdr insp jxl jxr livp pcx psb psd qoi svg tga wdp xcf"
)
PICTURE_SUFFIXES = READABLE_SUFFIXES | RAW_SUFFIXES | OTHER_PICTURE_SUFFIXES

RAW_ADVICE = "it is a camera RAW file, which is not supported; export it as JPEG or TIFF"
OTHER_ADVICE = "it is not a supported picture; save it as JPEG, PNG, TIFF, WebP or HEIC"


def is_picture(path: PurePath) -> bool:
    """Whether the name is a picture's, readable or not."""
    return path.suffix.lower() in PICTURE_SUFFIXES


def unreadable_twins(paths: Collection[Path]) -> set[Path]:
    """The RAW and other unsupported `paths` that lie beside a readable picture of their stem."""
    readable = {path for path in paths if path.suffix.lower() in READABLE_SUFFIXES}
    stems = {path.with_suffix("") for path in readable}
    return {path for path in paths if path not in readable and path.with_suffix("") in stems}
