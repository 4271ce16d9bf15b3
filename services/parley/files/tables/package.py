"""The parts of an .xlsx file, unpacked within limits."""

import posixpath
import re
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from parley.files.limits import MAX_INDEX_BYTES, MAX_UNPACKED_BYTES
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MIB

_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_STYLES, TEXTS = "xl/styles.xml", "xl/sharedstrings.xml"


class Package:
    def __init__(self, data: bytes) -> None:
        self._zip = ZipFile(BytesIO(data))
        self._entries = {entry.filename.lower(): entry for entry in self._zip.infolist()}
        if _WORKBOOK not in self._entries:
            raise InputError("this is not an .xlsx workbook; save it as .xlsx or CSV")
        if sum(entry.file_size for entry in self._zip.infolist()) > MAX_UNPACKED_BYTES:
            raise LimitError(f"unpacks past the limit of {MAX_UNPACKED_BYTES // MIB} MiB")

    def part(self, name: str, limit: int = MAX_UNPACKED_BYTES) -> bytes:
        """Empty for a part that is absent."""
        if (entry := self._entries.get(name.lower())) is None:
            return b""
        if entry.file_size > limit:
            raise LimitError(f"{name} is past the limit of {limit // MIB} MiB")
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # the others unpack unbounded
            raise ValueError(entry.compress_type)
        with self._zip.open(entry) as file:
            xml = file.read(entry.file_size)  # and no more, whatever the stream holds
        if b"<!DOCTYPE" in xml or b"\0" in xml:  # entities could multiply the text
            raise ValueError(name)
        return xml

    def worksheets(self) -> dict[str, str]:
        """The part that holds each visible worksheet, by name."""
        targets = {
            link.get("Id"): posixpath.join("/xl", link.attrib["Target"]).lstrip("/")
            for link in self._find(_RELATIONS, "{*}Relationship")
            if link.get("Type", "").endswith("/worksheet")
        }
        return {
            sheet.attrib["name"]: targets[value]
            for sheet in self._find(_WORKBOOK, "{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in targets
            if sheet.get("state", "visible") == "visible"
        }

    def padding(self) -> dict[str, int]:
        """For each style that shows leading zeros, the digits that it pads to."""
        digits = {
            form.get("numFmtId"): len(code)
            for form in self._find(_STYLES, "{*}numFmts/{*}numFmt")
            if re.fullmatch("0{2,30}", code := form.get("formatCode", ""))
        }
        styles = self._find(_STYLES, "{*}cellXfs/{*}xf") if digits else []
        formats = enumerate(style.get("numFmtId") for style in styles)
        return {str(number): digits[form] for number, form in formats if form in digits}

    def repacked(self, worksheet: str) -> BytesIO:
        """A workbook of only the parts measured here, so that the reader can meet no others."""
        packed = BytesIO()
        with ZipFile(packed, "w") as archive:
            for name in {"_rels/.rels", _WORKBOOK, _RELATIONS, _STYLES, TEXTS, worksheet.lower()}:
                if xml := self.part(name):
                    archive.writestr(self._entries[name].filename, xml)
        packed.seek(0)
        return packed

    def _find(self, name: str, path: str) -> list[Element]:
        xml = self.part(name, MAX_INDEX_BYTES)
        return fromstring(xml).findall(path) if xml else []
