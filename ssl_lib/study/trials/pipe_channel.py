"""Messages between a job and its own worker process, over pipes, on every platform."""

import os
import pickle
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any, Self

_SIZE_BYTES = 8
# Precedes the first message, since a process may print while its interpreter starts.
_HANDSHAKE = b"\0fewlabel\n"


class PipeChannel:
    """Sends and receives Python objects. Either raises `EOFError` once the other end is closed."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._writer = writer
        writer.write(_HANDSHAKE)
        self._messages: SimpleQueue[bytes | None] = SimpleQueue()
        # Windows cannot poll a pipe with a timeout, so a thread reads it.
        Thread(target=self._read_messages, args=[reader], daemon=True).start()

    @classmethod
    def from_standard_streams(cls) -> Self:
        """Take over standard input and output, and redirect prints to standard error."""
        reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as empty:  # noqa: PTH123 - a device
            os.dup2(empty.fileno(), 0)
        os.dup2(2, 1)
        return cls(reader, writer)

    def send(self, message: object) -> None:
        content = pickle.dumps(message)
        try:
            self._writer.writelines([len(content).to_bytes(_SIZE_BYTES), content])
            self._writer.flush()
        except OSError as error:
            raise EOFError from error

    def receive(self, timeout: float | None = None) -> Any:
        """Return the next message, or raise `TimeoutError` after `timeout` seconds."""
        try:
            content = self._messages.get(timeout=timeout)
        except Empty:
            raise TimeoutError from None
        if content is None:
            raise EOFError
        return pickle.loads(content)

    def close(self) -> None:
        with suppress(OSError):
            self._writer.close()

    def _read_messages(self, reader: IO[bytes]) -> None:
        with reader:
            while (line := reader.readline()) and not line.endswith(_HANDSHAKE):
                pass
            while size := int.from_bytes(reader.read(_SIZE_BYTES)):
                if len(content := reader.read(size)) == size:
                    self._messages.put(content)
        self._messages.put(None)
