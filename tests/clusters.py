"""A real Dask scheduler and one-thread worker processes, on loopback."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

from processes import start, wait_until


@contextmanager
def loopback_cluster(folder, workers):
    """Gives the scheduler's address and the workers' processes."""
    from distributed import Client

    with ExitStack() as stack:

        def launch(*arguments):
            local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
            process = start(*arguments, *local, module="dask", cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        file.unlink(missing_ok=True)
        launch("scheduler", "--port", 0, "--scheduler-file", file)
        processes = [
            launch("worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny") for _ in range(workers)
        ]
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, processes
