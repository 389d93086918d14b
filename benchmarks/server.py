"""Times `s2s serve` under 64 clients that each send one sentence and wait for its answer, on the same machine.

    python benchmarks/server.py RUN SOURCE_FILE

Run nothing beside it. It prints one JSON line.
"""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import S2S

from s2s_cli.lines import read_lines
from s2s_cli.storage.discovery import find_models
from s2s_cli.storage.model_folder import ModelFolder

CLIENTS = 64
REQUEST = b"POST /translate HTTP/1.1\r\nHost: s2s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"


async def client(port: int, bodies: Iterator[bytes], results: list[tuple[bool, float]]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for body in bodies:
        began = time.perf_counter()
        writer.write(REQUEST % (len(body), body))
        headers = await reader.readuntil(b"\r\n\r\n")
        answer = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1])))
        results.append((bool(answer.get("translatedText")), time.perf_counter() - began))
    writer.close()


async def load(port: int, bodies: list[bytes]) -> dict[str, float]:
    results, remaining, began = [], iter(bodies), time.perf_counter()
    await asyncio.gather(*(client(port, remaining, results) for _ in range(CLIENTS)))
    percentiles = statistics.quantiles([seconds * 1000 for _, seconds in results], n=100)
    return {
        "sentences_per_second": round(len(results) / (time.perf_counter() - began)),
        "errors": sum(not good for good, _ in results),
        "median_ms": round(percentiles[49]),
        "p99_ms": round(percentiles[98]),
    }


if __name__ == "__main__":
    _, run, source = sys.argv
    model = ModelFolder.open(find_models(run)[0]).description
    orders = [
        {"q": line, "source": model.source_lang, "target": model.target_lang} for line in read_lines(Path(source))
    ]
    with subprocess.Popen([*S2S, "serve", "--model", run, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port, bodies = (
                int(server.stderr.readline().rpartition(":")[2]),
                [json.dumps(each).encode() for each in orders],
            )
            asyncio.run(load(port, bodies[:200]))
            print(json.dumps(asyncio.run(load(port, bodies))))
        finally:
            server.terminate()
