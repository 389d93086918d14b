"""s2s translate"""

import sys
from io import BufferedIOBase
from typing import cast

from s2s_cli.cli.options import Device, Encoding, ModelPath


def command(model: ModelPath = None, encoding: Encoding = "utf-8", device: Device = "cpu") -> None:
    """Translate standard input, one line out for each line in.

    Example: s2s translate --model runs/multi30k < input.txt > output.txt
    """
    from s2s_cli.decoding.translator import MAX_SENTENCE_CHARACTERS, Translator
    from s2s_cli.lines import stream_lines
    from s2s_cli.storage.discovery import find_model

    translator = Translator.load(find_model(model), device)
    stdin = cast(BufferedIOBase, sys.stdin.buffer)
    for lines in stream_lines(stdin, "standard input", encoding, limit=MAX_SENTENCE_CHARACTERS):
        print(*translator.translate(lines), sep="\n", flush=True)
