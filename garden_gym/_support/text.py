"""A file's text, whatever program saved it."""

from __future__ import annotations

import codecs
import os
import re
from dataclasses import dataclass, field

from .errors import InputError
from .files import StrPath

MAX_BYTES = 256 * 2**20

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
_BINARY_KINDS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet file",
    b"SQLite format": "an SQLite database",
    b"{\\rtf": "rich text (RTF)",
}
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_FENCE = re.compile(r"\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
# What other code pages look like in Windows-1252: runs of accents, or symbols and capitals inside words.
_NOT_WESTERN = re.compile(
    r"[\x81\x8d\x8f\x90\x9d]|[À-ÿ]{4}|[^\x00-\x7f\xa0“”‘’«»…–—€•]{3}(?<![À-ÿ]{3})"
    r"|[a-z][À-ÖØ-ÞŠŽŒŸ‚ƒ„†‡ˆ‰¤¦¨¬¯¸]|[a-z][¡¢£¥§±³¶¹¼¾¿][a-z]"
)


@dataclass
class Remarks:
    """What a reader decided. Every warning is a note as well."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        self.notes.append(sentence)
        self.warnings.append(sentence)


def read_text(path: StrPath, *, encoding: str | None = None) -> str:
    """A file's text, with `\\n` for every kind of line end. Its lines keep their numbers."""
    return decode(read_bytes(path), str(path), encoding, Remarks())


def read_bytes(path: StrPath) -> bytes:
    """A file's content, up to the size limit."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a file's path, not {path!r:.80}")
    full = os.path.expanduser(path)
    if os.path.isdir(full):
        raise InputError(f"{path} is a folder: name a file in it")
    try:
        with open(full, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            data = b"" if size > MAX_BYTES else file.read((size or MAX_BYTES) + 1)
    except FileNotFoundError as error:
        raise InputError(f"there is no file {str(path)!r:.300}: check the path") from error
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {str(path)!r:.300}: {getattr(error, 'strerror', error)}") from error
    if max(size, len(data)) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB: split it or drop columns")
    return data


def decode(data: bytes, source: str, encoding: str | None, remarks: Remarks) -> str:
    """The text of a file's content. A byte-order mark overrules `encoding`."""
    for start, kind in _BINARY_KINDS.items():
        if data.startswith(start):
            raise InputError(f"{source} is {kind}, not plain text: save its content as UTF-8 text")
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    known = marked or encoding or _wide_encoding(data[:4096])
    if known is None:
        _refuse_binary(data[:4096].decode("latin-1"), source)
    try:
        text = data.decode(known or "UTF-8")
        remarks.note(f"The encoding is {known or 'UTF-8'}.")
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r:.80}: try utf-8, cp1250 or shift_jis") from error
    except UnicodeError as error:
        if known:
            raise InputError(
                f"{source} is not valid {known} at byte {getattr(error, 'start', 0):,}: "
                "it is cut short or has another encoding; save it again as UTF-8"
            ) from error
        text = _decode_western(data, source)
        remarks.warn(
            "The file is not UTF-8 and was read as Windows-1252: if letters look wrong, set --encoding."
        )
    _refuse_binary(text[:4096], source)
    text = text.replace("\ufeff", "").replace("\0", "").rstrip("\x1a")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if fenced := _FENCE.match(text):
        remarks.note("The Markdown code fence around the text was skipped.")
        text = fenced[1] + fenced[2]
    if not text or text.isspace():
        raise InputError(f"{source} is empty: save or export it again")
    return text


def _refuse_binary(start: str, source: str) -> None:
    if len(_CONTROL.findall(start)) > max(2, len(start) // 50):
        raise InputError(f"{source} is a binary file, not plain text: save its content as UTF-8 text")


def _wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark, told by where the zero bytes fall."""
    quarter = len(start) // 4
    zeros = [start[offset : quarter * 4 : 4].count(0) for offset in range(4)]
    if quarter and zeros[3] == quarter and zeros[2] > quarter / 2 > zeros[0]:
        return "UTF-32-LE"
    if quarter and zeros[0] == quarter and zeros[1] > quarter / 2 > zeros[3]:
        return "UTF-32-BE"
    even, odd = zeros[0] + zeros[2], zeros[1] + zeros[3]
    if max(even, odd) > max(4 * min(even, odd), quarter / 10):
        name = "UTF-16-LE" if odd > even else "UTF-16-BE"
        # A few stray NULs in narrow text would leave no line end or separator here.
        if re.search(r"[\r\n,;\t ]", start.decode(name, "replace")) or max(even, odd) > quarter:
            return name
    return None


def _decode_western(data: bytes, source: str) -> str:
    """Windows-1252, line by line, since a file that two programs wrote to can be part UTF-8."""
    lines, foreign, doubtful = [], 0, []
    for number, raw in enumerate(data.splitlines(keepends=True), 1):
        try:
            lines.append(raw.decode())
        except UnicodeDecodeError:
            line = raw.decode("cp1252", "replace").replace("\ufffd", "\x81")
            foreign += 1
            if _NOT_WESTERN.search(line):
                doubtful.append(number)
            lines.append(line)
    if len(doubtful) > foreign / 5:
        raise InputError(
            f"{source}, line {doubtful[0]}: the encoding is neither Unicode nor Windows-1252; save the file "
            "as UTF-8, or name its encoding (such as cp1250, cp1251, gbk, shift_jis or mac_roman)"
        )
    return "".join(lines).replace("\x81", "\ufffd")
