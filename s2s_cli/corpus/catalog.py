"""gettext PO files, through Babel."""

import gettext
from collections.abc import Iterator

from s2s_cli.corpus.rows import Request, Row
from s2s_cli.errors import UserError
from s2s_cli.files import File
from s2s_cli.lines import read_lines


def read_po(file: File, request: Request) -> Iterator[Row]:
    from babel.messages import pofile

    lines = read_lines(file, request.encoding, remedy=request.encoding_option)
    try:
        catalog = pofile.read_po(lines, ignore_obsolete=True, abort_invalid=True)
        singular = gettext.c2py(catalog.plural_expr)(1)  # in Arabic, the first form is for zero
    except pofile.PoFileError as error:
        raise UserError(f"{file}, line {error.lineno + 1}: this cannot be read as a PO file's entry.") from error
    except (ValueError, LookupError, ArithmeticError) as error:
        raise UserError(f"Cannot read {file} as a PO file: {error}.") from error
    is_reversed = request.languages.reversed_in(str(file), None, catalog.locale_identifier)

    for message in filter(lambda message: message.id, catalog):
        if isinstance(message.id, str):
            pairs = [(message.id, str(message.string or ""))]
        else:
            one, many = message.id
            forms = dict(enumerate(message.string or []))
            others = [form for number, form in forms.items() if number != singular or len(forms) == 1]
            pairs = [(one, forms.get(singular, "")), *((many, form) for form in dict.fromkeys(others))]
        for original, translation in pairs:
            fault = "untranslated" if not translation else "fuzzy" if message.fuzzy else ""
            source, target = (translation, original) if is_reversed else (original, translation)
            yield Row(source, target, message.lineno or 0, fault)
