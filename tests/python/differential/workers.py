"""Calls in another process, whose crash or hang the caller outlives."""

import multiprocessing
import signal
import traceback

SPAWN = multiprocessing.get_context("spawn")


class WorkerLost(Exception):
    """The process crashed, or did not answer."""


def serve(connection):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(*arguments), None))
        except Exception:
            connection.send((None, traceback.format_exc()))


class Worker:
    """Starts its process when it is needed, and again after losing it."""

    def __init__(self, patience):
        self.patience, self.process = patience, None

    def call(self, function, *arguments):
        if not self.process:
            self.connection, theirs = SPAWN.Pipe()
            self.process = SPAWN.Process(target=serve, args=(theirs,))
            self.process.start()
            theirs.close()
        try:
            self.connection.send((function, arguments))
            if not self.connection.poll(self.patience):
                self.close()
                raise WorkerLost(f"no answer in {self.patience} s")
            result, failure = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join(self.patience)
            code = self.process.exitcode
            self.close()
            raise WorkerLost(f"crashed with {signal.Signals(-code).name if code and code < 0 else code}") from None
        if failure:
            raise RuntimeError(failure)
        return result

    def close(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None
