"""Translation memories: TMX, and XLIFF 1 and 2, through lxml."""

from collections.abc import Iterator
from functools import cache

from lxml import etree

from s2s_cli.corpus.rows import Request, Row
from s2s_cli.errors import UserError
from s2s_cli.files import File, opened

Element = etree._Element

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's formatting, and no text
UNFINISHED = {"new", "needs-translation"}


def read_tmx(file: File, request: Request) -> Iterator[Row]:
    find, seen, any_pair = cache(request.languages.find), set[str](), False
    for unit in _units(file, "tu"):
        variants = unit.findall("{*}tuv")
        labels = tuple(variant.get(XML_LANG) or variant.get("lang") or "" for variant in variants)
        seen.update(labels)
        sources, targets = find(labels)
        if sources and targets and sources[0] != targets[0]:
            any_pair = True
            segments = [variant.find("{*}seg") for variant in variants]
            yield from (_row(segments[sources[0]], segments[place], unit) for place in targets)
        else:
            yield Row(_text(variants[0].find("{*}seg")) if variants else "", "", unit.sourceline or 0, "untranslated")
    if not any_pair:
        raise UserError(
            f"{file} has no TMX unit in {request.languages}. It has: {', '.join(sorted(seen)[:30]) or 'none'}."
        )


def read_xliff(file: File, request: Request) -> Iterator[Row]:
    is_reversed = cache(lambda source, target: request.languages.reversed_in(str(file), source, target))
    for unit in _units(file, "trans-unit", "segment"):
        source, target = unit.find("{*}source"), unit.find("{*}target")
        row = _row(source, target, unit)
        if target is None or not row.target.strip() or _inherited(unit, "translate") == "no":
            row = row._replace(fault="untranslated")
        elif target.get("state") in UNFINISHED:
            row = row._replace(fault="fuzzy")
        if is_reversed(_inherited(unit, "source-language", "srcLang"), _inherited(unit, "target-language", "trgLang")):
            row = row._replace(source=row.target, target=row.source)
        yield row


def _units(file: File, *names: str) -> Iterator[Element]:
    """One at a time. No DTD or entity is loaded, and libxml2 limits depth and the expansion of entities."""
    with opened(file) as stream:
        tags = [f"{{*}}{name}" for name in names]
        for _, unit in etree.iterparse(stream, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True):
            yield unit
            unit.clear()
            if (parent := unit.getparent()) is not None:
                del parent[: parent.index(unit)]


def _inherited(element: Element, *names: str) -> str | None:
    values = (each.get(name) for each in (element, *element.iterancestors()) for name in names)
    return next(filter(None, values), None)


def _row(source: Element | None, target: Element | None, unit: Element) -> Row:
    has_entity = any(next(side.iter(etree.Entity), None) is not None for side in (source, target) if side is not None)
    return Row(_text(source), _text(target), unit.sourceline or 0, "entity" if has_entity else "")


def _text(element: Element | None) -> str:
    if element is None or (isinstance(element.tag, str) and element.tag.rpartition("}")[2] in NATIVE_CODE):
        return ""
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
