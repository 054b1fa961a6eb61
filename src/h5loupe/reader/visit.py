"""One attempt to read from one state of a file: asks libhdf5, and remembers the answers."""

import contextlib
import copy
import operator
import pickle
import time
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from h5loupe.errors import Error, HangError, PathError, ReadError
from h5loupe.hdf5 import client, handles
from h5loupe.hdf5.messages import Answer, Call, Request
from h5loupe.hdf5.records import Placement, Target, Where
from h5loupe.hdf5.versions import Version, Versions, unchanged
from h5loupe.reader.cache import Cache, metadata
from h5loupe.reader.cancellation import checkpoint
from h5loupe.reader.read_ahead import FEW_MEMBERS, ReadAhead
from h5loupe.reader.sources import HandleSource, Source
from h5loupe.reader.threads import map_in_threads, usable_cores

type Deliver = Callable[[int, Answer, int], None]
"""Takes the number of a call, its answer, and the size of that."""

_CALLS_PER_REQUEST = 1024
_ENTRY_BYTES = 600
_SLOWEST_BYTES_PER_SECOND = 2e6


@dataclass
class _Losses:
    """What a damaged file has cost, so that the same is not paid again."""

    seconds: float = 0
    operations: set[str] = field(default_factory=set)
    errors: dict[tuple[str, str], Error] = field(default_factory=dict)


_losses = Cache(lambda: 1000)


class Visit:
    def __init__(self, source: Source, target: Target, read_ahead: ReadAhead) -> None:
        self.source, self.target, self._read_ahead = source, target, read_ahead
        self.version: Version = source.version()
        self.seen: Versions = {}
        self.met_swmr_writer = False
        self.has_read = False
        """Until then, all that it knows comes from the cache, and so belongs to its version."""
        self._being_written = handles.identities_being_written()
        self.is_on_disk = _is_on_disk(source, self.version, self._being_written)
        """False where only a handle of the user's has all the bytes, such as unflushed writes."""
        self.in_process = not self.is_on_disk or isinstance(source, HandleSource)
        self.may_cache = self.is_on_disk and self.version.settled
        self._cache_prefix = (source.location, self.version, target)

    @property
    def may_use_threads(self) -> bool:
        """Whether another thread can ask for this one without waiting for h5py's lock."""
        return not (self.in_process or handles.holds_library_lock())

    def is_current(self) -> bool:
        """Whether all that was read belongs to one state of the files."""
        if not self.has_read:
            return True
        if not self.is_on_disk:
            return self._grew_at_most() or unchanged(self._not_being_written())
        return (self.source.version() == self.version and unchanged(self.seen)) or (
            self._grew_at_most()
        )

    def ask(self, operation: str, *arguments: Any, likely: Iterable[Call] = ()) -> Any:
        """If the worker must be asked, it also answers the `likely` calls, for the cache."""
        value = self._answer((operation, arguments), likely)
        if isinstance(value, Error):
            raise copy.copy(value)
        return value

    def ask_many(self, operation: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Values or errors, from the cache where it has them."""
        calls = [(operation, each) for each in arguments]
        if len(calls) == 1:
            return [self._answer(calls[0], ())]
        # The few members of one group may be a step of a loop over many such groups.
        is_step = len(calls) <= FEW_MEMBERS
        for call in calls if is_step else ():
            self._keep_ahead_of(call)
        kept = list(map(self._cached, calls))
        unknown = [call for call, answer in zip(calls, kept, strict=True) if not answer]
        fetched = iter(self._fetch_ahead(unknown, ()) if unknown else ())
        return [self._note(answer) if answer else next(fetched) for answer in kept]

    def placement(self, where: Where) -> Placement:
        return self.ask("placement", where, self.is_on_disk)

    def placements(self, wheres: Iterable[Where]) -> list[Any]:
        """Placements or errors. They bring a small chunk index along, if it can be used."""
        return self.ask_many("placement", [(where, self.is_on_disk) for where in wheres])

    def _answer(self, call: Call, likely: Iterable[Call]) -> Any:
        self._keep_ahead_of(call)
        if kept := self._cached(call):
            return self._note(kept)
        return self._fetch_ahead([call], likely)[0]

    def _keep_ahead_of(self, call: Call) -> None:
        if self._read_ahead.note(call) and self.may_cache and self.may_use_threads:
            self._read_ahead.advance(call, self._prefetch)

    def _fetch_ahead(self, calls: list[Call], likely: Iterable[Call]) -> list[Any]:
        # In this process, a guess that hung libhdf5 could not be cut off.
        may_guess = self.may_cache and not self.in_process
        guesses = (self._read_ahead.after(calls[0]) or likely) if may_guess else ()
        values = self._fetch(calls, [c for c in guesses if c not in calls and not self._cached(c)])
        for call, value in zip(calls, values, strict=True):
            if not _is_lasting(value):
                self._read_ahead.drop(call)
        return values

    def _prefetch(self, guesses: list[Call]) -> None:
        """Outlives this visit, so it makes its own. An error is left for whoever asks."""
        with contextlib.suppress(Error):
            visit = Visit(self.source, self.target, self._read_ahead)
            if visit.may_cache:
                unknown = [call for call in guesses if not visit._cached(call)]
                visit._fetch([], unknown)

    def _cached(self, call: Call) -> Answer | None:
        kept = metadata.get((*self._cache_prefix, call)) if self.may_cache else None
        return kept if kept and (not kept.seen or self._still_holds(kept.seen)) else None

    def _fetch(self, calls: list[Call], guesses: Sequence[Call]) -> list[Any]:
        values: list[Any] = []
        asked = [*calls, *guesses]

        def keep(number: int, answer: Answer, size: int) -> None:
            if number < len(calls):
                values.append(answer.value)
            settled = all(version is None or version.settled for version in answer.seen.values())
            if self.may_cache and settled and _is_lasting(answer.value):
                size = size or len(pickle.dumps(answer))  # None was measured in this process.
                metadata.put((*self._cache_prefix, asked[number]), answer, _ENTRY_BYTES + 2 * size)

        # A link may lead to a file that is read in this process, and there guessing ends.
        self.run(asked, keep, stop=lambda: self.in_process and len(values) == len(calls))
        return values

    def run_shared(self, calls: Sequence[Call], deliver: Deliver, **options: Any) -> None:
        """`run`, with the second half given to the spare worker, once that is up."""
        is_plain = self.source.is_local and self.may_use_threads
        if can_share := is_plain and len(calls) > 1 and usable_cores() > 1:
            client.spare.start()
        if not (can_share and client.spare.is_ready):
            self.run(calls, deliver, **options)
            return
        half = len(calls) // 2

        def deliver_later(number: int, answer: Answer, size: int) -> None:
            deliver(half + number, answer, size)

        shares = [
            partial(self.run, calls[:half], deliver, **options),
            partial(self.run, calls[half:], deliver_later, **options, post=client.spare),
        ]
        map_in_threads(operator.call, shares)

    def run(
        self,
        calls: Sequence[Call],
        deliver: Deliver,
        bytes_per_call: int = 0,
        stop: Callable[[], bool] = bool,
        post: client.Post = client.usual,
    ) -> None:
        """Have libhdf5 answer each call, in order. A call that hangs or crashes fails alone."""
        key = (self.source.location, self.version, self.target.hang_seconds)
        done, was_killed, self.has_read = 0, False, True
        stale = False
        searched: float | None = None
        """The patience of a lost batch, while its calls are sent singly to find the bad one."""

        def accept(answer: Answer, size: int) -> None:
            nonlocal done, stale
            if self._touches_own_writes(answer.seen):
                self.in_process, self.is_on_disk, self.may_cache = True, False, False
                stale = worker is not None
            if not stale:
                self._note(answer)
                deliver(done, answer, size)
                done += 1

        while done < len(calls) and not stop():
            checkpoint()
            stale = False
            worker = None if self.in_process else post
            losses = _losses.get(key) or _Losses()
            if refusal := self._refusal(losses, calls[done]):
                accept(Answer(refusal, {}), 0)
                continue
            is_wary = bool(losses.errors or searched)
            batch = list(calls[done : (end := done + (1 if is_wary else _CALLS_PER_REQUEST))])
            patience = self.target.hang_seconds / (5 if is_wary else 1)
            patience += min(bytes_per_call, 1000 * self.version.size) / _SLOWEST_BYTES_PER_SECOND
            started = time.monotonic()
            try:
                self._send(Request(self.target, batch, patience), accept, worker)
            except client.WorkerLostError as lost:
                if done == len(calls) or (lost.how == "killed" and not was_killed):
                    was_killed = True
                    continue
                if lost.how != "killed":
                    losses.seconds += time.monotonic() - started
                    _losses.put(key, losses, 1)
                    # A crash may also be the last request's doing, so it has to come twice.
                    if min(end, len(calls)) - done > 1 or (lost.how == "crashed" and not searched):
                        searched = patience
                        continue
                error = _lost_error(self._name(calls[done]), lost.how, searched or patience)
                searched = None
                if lost.how != "killed":
                    losses.operations.add(calls[done][0])
                    losses.errors[_subject(calls[done])] = error
                accept(Answer(error, {}), 0)

    def _send(
        self, request: Request, accept: Callable[[Answer, int], None], post: client.Post | None
    ) -> None:
        if post:
            if not self.source.is_local:
                request = request._replace(remote_size=self.version.size)
            post.ask(request, accept, partial(self.source.read_metadata, self.version))
            return
        from h5loupe.hdf5.requests import answer

        with handles.library_lock():
            self.source.version()
            opened = self.source.held.file.id if isinstance(self.source, HandleSource) else None
            answers = list(answer(request, opened))
        for each in answers:
            accept(each, 0)

    def _refusal(self, losses: _Losses, call: Call) -> Error | None:
        if not losses.errors:
            return None
        if known := losses.errors.get(_subject(call)):
            return known
        if call[0] in losses.operations and losses.seconds > 3 * self.target.hang_seconds:
            return HangError(
                f"{self._name(call)} was not read: libhdf5 has hung or crashed on "
                f"{len(losses.errors)} objects of this file. It is damaged; fetch it again."
            )
        return None

    def _name(self, call: Call) -> str:
        operation, (where, *rest) = call
        return self.target.name(where) + (f"@{rest[0]}" if operation == "attribute" else "")

    def _note(self, answer: Answer) -> Any:
        for path, version in answer.seen.items():
            self.seen.setdefault(path, version)
        self.met_swmr_writer |= answer.met_swmr_writer
        return answer.value

    def _still_holds(self, seen: Versions) -> bool:
        return unchanged(seen) and not self._touches_own_writes(seen)

    def _touches_own_writes(self, seen: Versions) -> bool:
        return any(version and version.identity in self._being_written for version in seen.values())

    def _not_being_written(self) -> Versions:
        return {p: v for p, v in self.seen.items() if not self._touches_own_writes({p: v})}

    def _grew_at_most(self) -> bool:
        """A SWMR writer promises that what a reader has seen stays valid while it appends."""
        if not self.met_swmr_writer:
            return False
        now = self.source.version()
        return now.identity == self.version.identity and now.size >= self.version.size


def stamp_of(source: Source, version: Version, being_written: Set[object]) -> Version | None:
    trusted = version.settled and _is_on_disk(source, version, being_written)
    return version if trusted else None


def _is_on_disk(source: Source, version: Version, being_written: Set[object]) -> bool:
    if isinstance(source, HandleSource):
        return version == source.steady_version
    return version.identity not in being_written


def _is_lasting(value: Any) -> bool:
    """An error may have a passing cause, such as a full memory. An absent name has none."""
    return not isinstance(value, Error) or type(value) is PathError


def _subject(call: Call) -> tuple[str, str]:
    """A dataset that hung in one piece is given up whole."""
    operation, arguments = call
    return operation, repr(arguments[0] if operation in ("read", "stored_chunks") else arguments)


def _lost_error(subject: str, how: str, patience: float) -> Error:
    if how == "hung":
        return HangError(
            f"{subject} cannot be read: libhdf5 hung on it and was cut off after {patience:.0f} s. "
            "The file is probably damaged; if its disk is merely slow, raise "
            "h5loupe.limits.hang_seconds."
        )
    if how == "crashed":
        return ReadError(
            f"{subject} cannot be read: libhdf5 crashed on it, in the worker process. "
            "The file is probably damaged; compare it with its source."
        )
    return ReadError(
        f"{subject} was not read: the worker process was killed, perhaps for lack of memory. "
        "Try again."
    )
