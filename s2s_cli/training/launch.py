"""Takes a planned training through its ranks: those that we start on this machine, or those of torchrun."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace

import torch._dynamo  # noqa: F401  optimisers do, which takes a second that is free while the helpers start

from s2s_cli.config.schema import Config
from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import Record, RunFolder
from s2s_cli.training.announcement import announce
from s2s_cli.training.exporter import Exporter
from s2s_cli.training.helpers import Helpers, local_ranks
from s2s_cli.training.job import Job, follow, share_of_hardware
from s2s_cli.training.plan import Plan
from s2s_cli.training.ranks import Ranks
from s2s_cli.training.schedule import spent
from s2s_cli.training.shared_memory import SharedMemory

log = logging.getLogger(__name__)


def train_on_this_machine(plan: Plan, run: RunFolder, helpers: Helpers, started: float) -> int | None:
    config = plan.config.training
    whole = share_of_hardware(config, Ranks())
    size = local_ranks(config, whole.device.type == "cpu", whole.threads)
    share_of_hardware(config, Ranks(size - 1, size, size - 1, size))  # refuses too few GPUs
    helpers.resize(size - 1)
    shared = size > 1 and whole.device.type == "cpu" and helpers.channels
    leader, *others = (
        Ranks(rank, size, rank, size, SharedMemory(helpers.channels[rank], rank, size) if shared else None)
        for rank in range(size)
    )
    job, record = _set_up(plan, run, leader)
    with leader.joined(job.hardware(leader).device, helpers.start(job, others)):
        return _lead(job, record, leader, started)


def train_under_torchrun(config: Config, run: RunFolder, plan: Callable[[], Plan | None], started: float) -> int | None:
    ranks = Ranks.of_torchrun()
    if config.training.devices:
        raise UserError("torchrun starts the processes, so leave out --devices and training.devices.")
    with ranks.joined(share_of_hardware(config.training, ranks).device), ExitStack() as stack:
        if not ranks.leads:
            logging.getLogger("s2s_cli").setLevel(logging.WARNING)
            job = ranks.gather(None)[0]
            return follow(job, ranks) if job else None
        job = None
        try:
            stack.enter_context(run.locked())
            if planned := plan():
                job, record = _set_up(planned, run, ranks)
        finally:  # the others wait for a job, or to hear that there is none
            ranks.gather(job)
        return _lead(job, record, ranks, started) if job else None


def _set_up(plan: Plan, run: RunFolder, ranks: Ranks) -> tuple[Job, Record]:
    hardware = share_of_hardware(plan.config.training, ranks)
    flops, batch = hardware.nominal_flops(ranks.size), hardware.largest_batch(ranks.size)
    config, record = plan.set_up(run, flops, batch, hardware.device.type == "cpu")
    return Job(config, run.path, plan.data_key), record


def _lead(job: Job, record: Record, ranks: Ranks, started: float) -> int | None:
    with Exporter(ModelFolder.open(RunFolder(job.run).model)) as exporter:
        trainer, config = job.trainer(ranks, exporter.finish), job.config.training
        progress, run = trainer.progress, trainer.run
        announce(job.config, trainer)
        signal = trainer.train(started)
        exporter.finish()
    if signal:
        log.info(f"Stopped at step {progress.step:,} and saved in {run.path}. The same command resumes.")
        return signal
    if config.time and spent(config, progress) < 1:
        progress.seconds = config.time  # the rest was kept back for finishing
    run.save_record(replace(record, finished_at=time.time(), progress=asdict(progress)))
    log.info(f"Finished. The best model (step {progress.best_step:,}, BLEU {progress.best_bleu:.2f}) is in {run.model}")
    return None
