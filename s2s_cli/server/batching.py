"""Translates together the requests that arrive while the workers are busy."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from s2s_cli.decoding.translator import Decoding, Translator
from s2s_cli.errors import UserError

MAX_WAITING = 1_000_000  # characters
LEAST_SIZE = 100  # characters that a request counts as
BATCH_CHARACTERS = 8000

Languages = tuple[str, str]


class Overloaded(Exception):
    pass


class Job(NamedTuple):
    languages: Languages
    lines: Sequence[str]
    size: int
    answer: asyncio.Future[list[str]]


class Batcher:
    """Only the event loop's thread calls it."""

    def __init__(self, translators: Sequence[Translator], decoding: Decoding, workers: int) -> None:
        self.translators = {(each.description.source_lang, each.description.target_lang): each for each in translators}
        if len(self.translators) < len(translators):
            raise UserError("Two of the models have the same languages, so a request could not choose. Leave one out.")
        self._decoding, self._idle, self._pool = decoding, workers, ThreadPoolExecutor(workers)
        self._waiting: deque[Job] = deque()
        self._waiting_size = 0

    async def translate(self, languages: Languages, lines: Sequence[str]) -> list[str]:
        size = max(LEAST_SIZE, sum(map(len, lines)) + len(lines))
        if self._waiting_size + size > MAX_WAITING:
            raise Overloaded
        job = Job(languages, lines, size, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._waiting_size += size
        self._start_a_batch()
        return await job.answer

    def _start_a_batch(self) -> None:
        if not self._idle or not self._waiting:
            return
        jobs, others, size = [self._waiting.popleft()], list[Job](), 0
        while self._waiting and (size := size + self._waiting[0].size) <= BATCH_CHARACTERS:
            job = self._waiting.popleft()
            (jobs if job.languages == jobs[0].languages else others).append(job)
        self._waiting.extendleft(reversed(others))
        self._waiting_size -= sum(job.size for job in jobs)
        self._idle -= 1
        work = asyncio.get_running_loop().run_in_executor(self._pool, self._work, jobs)
        work.add_done_callback(lambda work: self._finish(jobs, work))

    def _work(self, jobs: Sequence[Job]) -> list[list[str]]:
        lines = (line for job in jobs for line in job.lines)
        texts = iter(self.translators[jobs[0].languages].texts(lines, self._decoding))
        return [[next(texts) for _ in job.lines] for job in jobs]

    def _finish(self, jobs: Sequence[Job], work: asyncio.Future[list[list[str]]]) -> None:
        self._idle += 1
        self._start_a_batch()
        for number, job in enumerate(jobs):
            if job.answer.done():  # it was cancelled
                continue
            if error := work.exception():
                job.answer.set_exception(error)
            else:
                job.answer.set_result(work.result()[number])
