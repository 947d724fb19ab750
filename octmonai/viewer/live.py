"""Taking a stream in, at its own pace, onto disk. The page reads whichever B-scans it can."""

import array
import os
import sys
import threading
import time
from bisect import bisect_right
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from octmonai.errors import InputError
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.fringes.file import MAX_BSCANS
from octmonai.io.recordings.finding import Paths, find_files
from octmonai.io.recordings.opening import check_recording
from octmonai.io.recordings.recording import Recording
from octmonai.packing.feeds import Arrival, Feed, decode_arrival, packed, passed_on, save_stream
from octmonai.packing.live import file_of
from octmonai.packing.streams import Decoder, Encoder


class Receiver:
    """Every B-scan is kept in `save`, or else in a temporary file."""

    def __init__(self, feed: Feed, save: Path | None) -> None:
        self.feed, self.save, self.ended = feed, save, False
        self.failure: BaseException | None = None
        self.changed = threading.Condition()
        self._decoder, self._places, self._times = Decoder(), array.array("q"), array.array("d")
        self._file = TemporaryFile(dir=save.parent if save and save.parent.is_dir() else None)  # noqa: SIM115 (it lasts as long as the stream)
        self.thread = threading.Thread(target=self._receive, daemon=True)
        self.thread.start()
        self.wait(feed.scanner.repeats - 1, None)
        if not self.count():
            raise self.failure or InputError(
                f"{feed.name} ended before its first B-scan. Check the sender."
            )

    def count(self) -> int:
        return len(self._times)

    def wait(self, beyond: int, seconds: float | None) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.count() > beyond or self.ended, seconds)

    def age(self, index: int) -> float:
        """Seconds since that B-scan arrived."""
        return time.monotonic() - self._times[index]

    def rate(self) -> float:
        """B-scans a second, lately."""
        recent = self.count() - bisect_right(self._times, time.monotonic() - 2)
        return recent / min(max(self.age(0), 0.1), 2)

    def recordings(self, background: Paths) -> list[Recording]:
        """One for each channel, of the greatest length that a stream can have."""
        found, scanner = [], self.feed.scanner
        for channel in range(2) if scanner.channels == 2 else [scanner.channel]:
            own = scanner.replace(channel=channel)
            file = file_of(
                self.feed.name, own, MAX_BSCANS // own.repeats * own.repeats, self._arrival
            )
            blanks = find_files(background, FRINGE_SUFFIXES)
            first = check_recording(
                [replace(file, shape=(1, *file.shape[1:]))],
                own.without("repeats"),
                [],
                blanks,
                True,
                True,
            )
            found.append(Recording([file], first.layout.replace(repeats=own.repeats)))
            found[-1].scanner, found[-1].lost = first.scanner, self._decoder.lost  # type: ignore[assignment]
        return found

    def _arrival(self, index: int) -> Arrival:
        start, size = self._places[2 * index : 2 * index + 2]
        return decode_arrival(self._decoder, os.pread(self._file.fileno(), size, start))

    def _receive(self) -> None:
        feed = self.feed
        stream = passed_on(feed) if feed.is_packed else packed(feed, Encoder(feed.scanner))
        try:
            if self.save:
                save_stream(map(self._keep, stream), self.save)
                print(f"{self.save} holds all {self.count()} B-scans.", file=sys.stderr)
            else:
                deque(map(self._keep, stream), 0)
        except Exception as error:
            self.failure = error
        with self.changed:
            self.ended = True
            self.changed.notify_all()

    def _keep(self, data: bytes) -> bytes:
        for number, payload in self._decoder.payloads(data):
            while self.count() <= number:  # a lost B-scan gets the place of the next
                self._places.extend((self._file.tell(), len(payload)))
                if self.count() == number:
                    self._file.write(payload)
                    self._file.flush()
                self._times.append(time.monotonic())
            with self.changed:
                self.changed.notify_all()
        return data
