"""One fit's session on a Dask cluster. It never blocks indefinitely, and releases all its futures on exit."""

import asyncio
import concurrent.futures
import queue
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, cast

import dask
from distributed import Client, Future, KilledWorker, get_client

from optiboost.runtime.validation import ParameterError

MAX_SEND_ATTEMPTS = 3
_POLL_SECONDS = 0.5


class ClusterError(RuntimeError):
    """The cluster cannot finish the fit."""


class Worker(NamedTuple):
    """A Dask worker."""

    address: str
    n_threads: int
    memory_limit: float  # bytes, or infinity


class LostResult:
    """Sentinel for the result of a task that the scheduler cancelled because its input was lost with a worker."""


async def _fetch_result(future: Future) -> Any:
    try:
        return await future
    except asyncio.CancelledError, concurrent.futures.CancelledError:
        return LostResult


@contextmanager
def _suppress_large_graph_warning() -> Iterator[None]:
    # Labels and models are embedded in the graph on purpose: the scheduler can then rerun a lost worker's tasks.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


class ClusterSession:
    """The tasks and data of one fit on a cluster."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._futures: list[Future] = []
        self._timeout = dask.utils.parse_timedelta(dask.config.get("optiboost.worker-timeout", "60s"))
        self._last_active_time = time.monotonic()

    def _get_running_workers(self) -> list[Worker]:
        """Return the running workers. Raise ClusterError if the cluster has been stalled for the timeout."""
        if self._client.status != "running":
            raise ClusterError("The Dask client is closed, or has lost its connection to the scheduler.")
        all_workers = self._client.scheduler_info(n_workers=-1)["workers"]
        running_workers = [
            Worker(address, worker_info["nthreads"], worker_info["memory_limit"] or float("inf"))
            for address, worker_info in all_workers.items()
            if worker_info["status"] == "running"
        ]
        is_busy = any(
            worker_info["metrics"].get("task_counts", {}).get("executing") for worker_info in all_workers.values()
        )
        if is_busy or (running_workers and len(running_workers) == len(all_workers)):
            self._last_active_time = time.monotonic()
        elif time.monotonic() - self._last_active_time > self._timeout:
            raise ClusterError(
                f"For {self._timeout:g} seconds, "
                + (
                    "Dask workers have been paused for lack of memory. Give them more, or train on a Dask "
                    'collection with sampling="partition" and a larger n_voters.'
                    if all_workers
                    else "the cluster has had no workers. Start some, and see the logs of any that exited."
                )
            )
        return running_workers

    def wait_for_workers(self) -> list[Worker]:
        """Wait until at least one worker is running, and return the running workers."""
        self._last_active_time = time.monotonic()
        while not (running_workers := self._get_running_workers()):
            time.sleep(_POLL_SECONDS)
        return running_workers

    def count_threads(self) -> int:
        """Count the threads of all running workers."""
        return sum(worker.n_threads for worker in self.wait_for_workers())

    def scatter(self, value: Any) -> Future:
        """Send `value` to one worker, from which the others fetch it for their first task."""
        for _ in range(MAX_SEND_ATTEMPTS):
            self.wait_for_workers()
            try:
                self._futures += self._client.scatter([value], hash=False)
                return self._futures[-1]
            except OSError as error:  # The worker exited during the transfer.
                cause = error
        raise make_killed_workers_error() from cause

    def submit(self, task_name: str, function: Callable[[Any], Any], data: Future, **options: Any) -> Future:
        """Submit `function(data)`, named `task_name` in the dashboard. `options` are passed to `Client.submit`."""
        with _suppress_large_graph_warning():
            key = f"optiboost-{task_name}-{uuid.uuid4().hex}"
            self._futures.append(self._client.submit(function, data, key=key, **options))
        return self._futures[-1]

    def submit_graph(self, tasks: Sequence[Any]) -> list[Future]:
        """Submit delayed values as one graph, and return their futures. `close` releases them."""
        with _suppress_large_graph_warning():
            futures = self._client.compute(list(tasks))
        self._futures += futures
        return futures

    def as_completed(self, futures: Sequence[Future]) -> Iterator[tuple[int, Any]]:
        """Yield each future's index and result (or `LostResult`) at once, so that no later worker failure loses it."""
        completed_queue: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # Dask's blocking calls would hang if the last worker exited during a fetch.
        loop = cast(Any, self._client.loop).asyncio_loop
        index_by_fetch = {
            asyncio.run_coroutine_threadsafe(_fetch_result(future), loop): i for i, future in enumerate(futures)
        }
        for fetch_future in index_by_fetch:
            fetch_future.add_done_callback(completed_queue.put)
        try:
            while index_by_fetch:
                try:
                    fetch_future = completed_queue.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    self._get_running_workers()
                    continue
                self._last_active_time = time.monotonic()
                index = index_by_fetch.pop(fetch_future)
                yield index, fetch_future.result()
                futures[index].release()
        except KilledWorker as error:
            raise make_killed_workers_error() from error
        finally:
            for fetch_future in index_by_fetch:
                fetch_future.cancel()

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        """Compute delayed values as one graph, and return their results in order."""
        results = dict(self.as_completed(self.submit_graph(tasks)))
        if any(result is LostResult for result in results.values()):
            raise make_lost_input_error()
        return [results[index] for index in range(len(tasks))]

    def close(self) -> None:
        """Release all futures, freeing worker memory. Running tasks stop within one boosting round."""
        for future in self._futures:
            future.release()


def make_killed_workers_error() -> ClusterError:
    """Build the error for a task that repeatedly kills workers."""
    return ClusterError(
        "The same task has killed several Dask workers, so the fit was stopped. They probably ran out of "
        "memory, or the weak learner crashed them: see their logs. To need less memory, train on a Dask "
        'collection with sampling="partition" and a larger n_voters.'
    )


def make_lost_input_error() -> ClusterError:
    """Build the error for tasks that the scheduler cancelled."""
    return ClusterError(
        "The scheduler cancelled the fit's tasks. It was restarted, or part of the Dask collection was lost "
        "with a worker and cannot be computed again."
    )


@contextmanager
def open_session(client: Any) -> Iterator[ClusterSession]:
    """Open a session on `client`, which is a client, a scheduler's address, or None for the current client."""
    with ExitStack() as stack:
        if client is None:
            try:
                client = get_client()
            except ValueError:
                raise ParameterError(
                    "There is no Dask client. Make one, such as Client(LocalCluster()), and pass it as `client`."
                ) from None
        elif isinstance(client, str):
            client = stack.enter_context(Client(client, set_as_default=False))
        if not isinstance(client, Client) or client.asynchronous:
            raise ParameterError(
                "The 'client' parameter must be None, a scheduler's address or a distributed.Client that is "
                f"not asynchronous. Got {client!r} instead."
            )
        cluster = ClusterSession(client)
        stack.callback(cluster.close)
        yield cluster
