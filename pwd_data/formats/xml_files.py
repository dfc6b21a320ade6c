"""Parsing a user's XML, with no entity expanded and no deep nesting."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException, ElementTree

from pwd_data.errors import InputError
from pwd_data.formats.drawing import REPAIR
from pwd_data.text import MB

MAX_XML_BYTES, MAX_XML_DEPTH = 64 * MB, 100


class _ShallowBuilder(TreeBuilder):
    depth = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MAX_XML_DEPTH:
            raise ParseError(f"it is nested past the limit of {MAX_XML_DEPTH} levels")
        return super().start(tag, attrs)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def parse_xml(file: Path, text: str) -> Element:
    try:
        parser = ElementTree.XMLParser(target=_ShallowBuilder())
        parser.feed(text.lstrip())
        return parser.close()
    except DefusedXmlException as error:
        raise InputError(file, "it declares XML entities, which are never expanded", "Remove its DOCTYPE.") from error
    except ParseError as error:
        raise InputError(file, f"it is not valid XML ({error})", REPAIR) from error
