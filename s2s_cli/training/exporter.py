"""Exports a run's graphs in a process of its own, so that training neither waits for that nor keeps its memory."""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.training.helpers import start_module


class Exporter(ExitStack):
    def __init__(self, folder: ModelFolder) -> None:
        super().__init__()
        self._folder, self._process = folder, None
        if not folder.has_graphs():
            # It writes nothing into the folder itself, since it may outlive a training that is killed.
            self._graphs = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            process = start_module(__name__, folder.path, stdout=self._graphs, stderr=subprocess.DEVNULL)
            self._process = self.enter_context(process)
            self.callback(process.kill)

    def finish(self) -> None:
        """Wait for the graphs, and save them. If there are none, whoever needs them exports them, and learns why."""
        process, self._process = self._process, None
        if process and process.wait() == 0:
            self._graphs.seek(0)
            self._folder.save_graphs(pickle.load(self._graphs))


if __name__ == "__main__":
    gc.disable()
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    from s2s_cli.decoding.export import export_graphs

    pickle.dump(export_graphs(ModelFolder.open(Path(sys.argv[1]))), results)
    results.flush()
    os._exit(0)  # an orderly exit from torch takes a second
