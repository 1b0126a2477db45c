"""Denoise a file on a real Dask cluster, and kill one of its two workers midway. Run by test_cluster.py."""

import json
import os
import signal
import sys

from distributed import Client, LocalCluster

import measdenoise as md
from measdenoise.batch.planning import tasks
from measdenoise.batch.workers import cluster as dispatch

if __name__ == "__main__":
    source, output, folder = sys.argv[1:]
    dispatch.PIECE_SAMPLES, tasks.MARGINS_PER_PIECE = 2**15, 2
    addresses = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **addresses) as cluster,
        Client(cluster) as client,
    ):
        workers, reports, killed = client.run(os.getpid), [], []

        def kill_midway(done, total):
            reports.append(done)
            busy = [worker for worker, pieces in client.processing().items() if pieces]
            if 0 < done < total and busy and not killed:
                killed.append(done / total)
                os.kill(workers[busy[0]], signal.SIGKILL)

        address = cluster.scheduler_address
        md.denoise_file(source, output, method="gcv", std=True, scheduler=address, progress=kill_midway)
        batch = md.denoise_files(folder, method="gcv", scheduler=address, workers=2)
        print(json.dumps({"killed_at": killed, "pieces": len(set(reports)), "batch": [each.status for each in batch]}))
