"""Runs jobs on local processes, or on Ray. Each yields an outcome, or an error, as it comes."""

import itertools
import multiprocessing
import os
import re
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import Any

from trafficgym.envs.adapters.single import SignalEnv
from trafficgym.extras import require
from trafficgym.sweeps.jobs import Job, Outcome, run_job

RETRIES = 3  # after a worker has died
IN_FLIGHT = 1_000  # jobs that Ray knows of at a time
Finished = Iterator[tuple[Job, Outcome | BaseException]]


def _end_with_the_driver() -> None:
    def watch(driver: Any) -> None:
        driver.join()
        os._exit(1)

    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


def on_processes(jobs: list[Job], scenarios: dict[str, bytes], workers: int | None) -> Finished:
    """When a process dies, the pool is started again for the jobs that are left."""
    SignalEnv().reset()  # compiles here, and not in each worker
    context, left, retries = multiprocessing.get_context("spawn"), dict(enumerate(jobs)), 0
    while left and retries <= RETRIES:
        retries += 1
        pool = ProcessPoolExecutor(workers, context, _end_with_the_driver)
        try:
            futures = {pool.submit(run_job, j, scenarios[j.scenario]): i for i, j in left.items()}
            for future in as_completed(futures):
                if not isinstance(future.exception(), BrokenExecutor):
                    retries = 0
                    yield left.pop(futures[future]), future.exception() or future.result()
        except BrokenExecutor:  # before all were submitted
            pass
        finally:
            pool.shutdown(wait=not left, cancel_futures=True)
    for job in left.values():
        yield job, RuntimeError("the worker processes keep dying; they may be out of memory")


def on_ray(jobs: list[Job], scenarios: dict[str, bytes], address: str) -> Finished:
    """Ray itself runs a job again when its worker or its node dies."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # the address `local` starts Ray here
    ray = require("ray", "ray")
    is_ours = not ray.is_initialized()
    try:
        if is_ours:
            if found := re.fullmatch(r"([\w.-]+):(\d+)", address):  # Ray would try for minutes
                socket.create_connection((found[1], int(found[2])), timeout=10).close()
            ray.init(address=address, logging_level="error")
    except (ray.exceptions.RayError, OSError) as error:
        raise ConnectionError(f"the Ray cluster at {address}: {error}") from None
    try:
        stored = {name: ray.put(packed) for name, packed in scenarios.items()}
        task = ray.remote(num_cpus=1, max_retries=RETRIES)(run_job)
        waiting, running = iter(jobs), dict[Any, Job]()
        while True:
            for job in itertools.islice(waiting, IN_FLIGHT - len(running)):
                running[task.remote(job, stored[job.scenario])] = job
            if not running:
                return
            (reference,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(reference)
            except ray.exceptions.RayError as error:
                outcome = getattr(error, "cause", None) or error
            yield running.pop(reference), outcome
    finally:
        if is_ours:
            ray.shutdown()
