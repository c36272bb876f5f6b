"""What any program needs: errors, files, stored formats and plugins."""

from .arrays import (
    TIE,
    Bools,
    Floats,
    Ints,
    Mask,
    Observation,
    batches,
    cumulative,
    first_best,
    first_bests,
    frozen,
    spans,
)
from .errors import (
    InputError,
    MissingExtraError,
    check_count,
    check_number,
    describe_exception,
    require,
    unknown_name,
)
from .files import StrPath, atomic_path, fingerprint, write_text
from .hub import pretrained
from .plugins import Factory, construct, parse_options, resolve
from .stored import check_version, read_stored
from .text import MAX_BYTES, Remarks, decode, detect_encoding, read_bytes, read_text

__all__ = [
    "MAX_BYTES", "TIE", "Bools", "Factory", "Floats", "InputError", "Ints", "Mask", "MissingExtraError",
    "Observation", "Remarks", "StrPath", "atomic_path", "batches", "check_count", "check_number",
    "check_version", "construct", "cumulative", "decode", "describe_exception", "detect_encoding",
    "fingerprint", "first_best", "first_bests", "frozen", "parse_options", "pretrained", "read_bytes",
    "read_stored", "read_text", "require", "resolve", "spans", "unknown_name", "write_text",
]  # fmt: skip
