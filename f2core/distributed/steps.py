"""Recipes for blocks, and their hand-over to Dask, which schedules them and moves their results.

Dask recomputes what a dead worker held, unless it came from the client's own data: then it cancels
all that depends on it. So the recipes stay on the client, which sends again whatever is missing.
"""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any, Self

from dask.task_spec import Task, TaskRef
from distributed import Client, as_completed, get_client

from f2core.dispatch import logger
from f2core.distributed import worker

# In a row, with no step finished between them. The pauses let the news of a death spread.
MOST_RECOVERIES, PAUSE_SECONDS = 6, 0.1


Future = Any  # distributed.Future, which only some versions of Dask let take a type parameter


class Step:
    """A call on a worker. Arguments that are steps stand for their results."""

    __slots__ = ("arguments", "function")

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def inputs(self) -> list["Step"]:
        return [argument for argument in self.arguments if isinstance(argument, Step)]


class ClientStep(Step):
    """A call in the client, whose result is a block to send to a worker."""

    __slots__ = ()


Held = Mapping[Step, Future]  # results that stay on the workers


class Run:
    """One computation on the current client. Leaving it drops all that `keep` has not taken."""

    def __init__(self, held: Held) -> None:
        self.client = _current_client()
        self._held = {step: f for step, f in held.items() if f.client is self.client}
        self._futures: dict[Step, Future] = {}
        self._wanted: dict[Step, None] = {}  # an ordered set
        self._recoveries = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.release(list(self._wanted))

    def start(self, steps: Iterable[Step], priority: int = 0) -> None:
        """Have them computed, and their results held until they are released."""
        wanted = dict.fromkeys(steps)
        self._wanted.update(wanted)
        try:
            self._submit(list(wanted), priority)
        except OSError as error:  # a worker died while it was fed
            self._recover(error)

    def finished(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Each of some started steps, as it finishes. Raises what a step raises."""
        left = dict.fromkeys(steps)
        while left:
            step_of = {self._future(step).key: step for step in left}
            for future in as_completed(map(self._future, left), loop=self.client.loop):
                step = step_of[future.key]
                if future is not self._future(step):
                    break  # a recovery has replaced it
                if future.status == "error":
                    future.result()
                if future.cancelled():
                    self._recover(CancelledError(f"Dask has cancelled {future.key}"))
                    break
                self._recoveries = 0
                del left[step]
                yield step

    def fetch(self, step: Step) -> Any:
        """The result of a started step."""
        while True:
            try:
                result = self._future(step).result()
            except CancelledError as error:
                self._recover(error)
            else:
                self._recoveries = 0
                return result

    def evaluate(self, step: Step, priority: int = 0) -> Any:
        self.start([step], priority)
        result = self.fetch(step)
        self.release([step])
        return result

    def release(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._wanted.pop(step, None)
            if future := self._futures.pop(step, None):
                future.release()  # at once, even if a traceback refers to it

    def keep(self, steps: Iterable[Step]) -> Held:
        """Take over the results of started steps."""
        return {step: self._futures.pop(step, None) or self._held[step] for step in set(steps)}

    def _future(self, step: Step) -> Future:
        return self._futures.get(step) or self._held[step]

    def _recover(self, error: BaseException) -> None:
        while self._recoveries < MOST_RECOVERIES and self.client.status == "running":
            logger.info("blocks were lost, and are made again: %s", error)
            time.sleep(PAUSE_SECONDS * 2**self._recoveries)
            self._recoveries += 1
            try:
                self._submit(list(self._wanted), 0)
            except OSError as another:
                error = another
            else:
                return
        raise error

    def _submit(self, wanted: list[Step], priority: int) -> None:
        alive = {s: f for s, f in {**self._held, **self._futures}.items() if not f.cancelled()}
        missing = _ancestry(wanted, alive)
        sent = self._send([step for step in missing if isinstance(step, ClientStep)])
        keys = {step: future.key for step, future in {**alive, **sent}.items()}
        # Keys are never used twice, so Dask cannot confuse a new task with a cancelled one.
        token, changes, graph = uuid.uuid4().hex, worker.changed_settings(), {}
        for number, step in enumerate(s for s in missing if s not in sent):
            key = keys[step] = f"{step.function.__name__.lstrip('_')}-{token}", number
            arguments = (TaskRef(keys[a]) if isinstance(a, Step) else a for a in step.arguments)
            graph[key] = Task(key, worker.perform, step.function, changes, *arguments)
        self._futures.update({step: sent[step] for step in wanted if step in sent})
        if outputs := [step for step in wanted if keys[step] in graph]:
            futures = self.client.get(
                graph, [keys[s] for s in outputs], sync=False, priority=priority
            )
            self._futures.update(zip(outputs, futures, strict=True))

    def _send(self, steps: list[Step]) -> dict[Step, Future]:
        if steps:  # a task waits for a first worker, or asks for one, where `scatter` gives up
            self.client.submit(int, pure=False).result()
        blocks = (worker.Block(step.function(*step.arguments)) for step in steps)
        return {s: self.client.scatter(b, hash=False) for s, b in zip(steps, blocks, strict=True)}


def _ancestry(wanted: list[Step], known: Held) -> list[Step]:
    """The steps that `wanted` need and `known` lacks, inputs first. Recipes may be very deep."""
    order: dict[Step, None] = {}
    stack = wanted[::-1]
    while stack:
        step = stack.pop()
        if step in order or step in known:
            continue
        if unseen := [s for s in step.inputs() if s not in order and s not in known]:
            stack += [step, *unseen]
        else:
            order[step] = None
    return list(order)


def _current_client() -> Client:
    try:
        client = get_client()
    except ValueError:
        raise RuntimeError(
            "a BlockMatrix needs a Dask client: make one first, with distributed.Client()"
        ) from None
    if client.asynchronous:
        raise RuntimeError(
            "a BlockMatrix waits for its results, so its client cannot be asynchronous"
        )
    return client
