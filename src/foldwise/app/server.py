"""The app's life, from opening a run to closing the port."""

import errno
import logging
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from waitress import wasyncore
from waitress.server import create_server

from foldwise.app.exploring import Explorer
from foldwise.app.guards import LOOPBACK, MOST_UPLOAD_BYTES
from foldwise.app.opened_run import OpenedRun
from foldwise.app.rerun import Rerun
from foldwise.app.routes import build_app
from foldwise.app.uploads import Scratch
from foldwise.errors import FoldwiseError
from foldwise.options.request import verb
from foldwise.options.verbs import Review

THREADS = 8
SECONDS_BEFORE_THE_SWEEP = 1.5  # in which the page opens


logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a grid of pictures always queues


@verb(Review)
def review(request: Review) -> str:
    """Open the app on a finished run or audit, and serve it until you press Ctrl+C or interrupt the notebook.

    The keywords are the flags of `foldwise review`.
    """
    run = OpenedRun(request)
    with _ending_tidily(), serving(run, request.port) as address, suppress(KeyboardInterrupt):
        print(f"The app is at {address}\nDecisions are saved in {run.corrections}. Ctrl+C stops the app.", flush=True)
        if request.browser:
            webbrowser.open(address)
        while not threading.Event().wait(1):  # on Windows, Ctrl+C cannot end an endless wait
            pass
    return "The app has stopped."


@contextmanager
def serving(run: OpenedRun, port: int = 0) -> Iterator[str]:
    """Yields the address."""
    token, stop = secrets.token_urlsafe(24), threading.Event()
    explorer, rerun, scratch = Explorer(run), Rerun(run), Scratch()
    app, channels = build_app(run, explorer, rerun, scratch, token), dict[int, wasyncore.dispatcher]()
    listening = _listen(port)
    server = create_server(app, channels, sockets=[listening], threads=THREADS, max_request_body_size=MOST_UPLOAD_BYTES)

    def serve() -> None:
        while not stop.is_set():
            wasyncore.loop(timeout=0.2, use_poll=True, map=channels, count=1)  # select() fails past 1,024 open files

    def check_data() -> None:
        if not stop.wait(SECONDS_BEFORE_THE_SWEEP):
            with suppress(FoldwiseError):  # the page is told when it asks for these
                explorer.columns()
                explorer.sketch()
            run.originals.sweep(stop)

    loop = threading.Thread(target=serve, daemon=True)
    loop.start()
    threading.Thread(target=check_data, daemon=True).start()
    try:
        yield f"http://{LOOPBACK}:{listening.getsockname()[1]}/{token}/"
    finally:
        stop.set()
        scratch.clear()
        loop.join()
        rerun.stop()
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)
        scratch.clear()  # an answer under way may have written more


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """A closed terminal, or a request to stop, ends the app as Ctrl+C does."""

    def leave(number: int, _: object) -> None:
        for it in before:
            signal.signal(it, signal.SIG_IGN)  # a closing terminal sends it twice
        raise SystemExit(128 + number)

    known = [getattr(signal, it) for it in ("SIGHUP", "SIGTERM", "SIGBREAK") if hasattr(signal, it)]
    is_main = threading.current_thread() is threading.main_thread()
    before = [it for it in known if is_main and signal.getsignal(it) == signal.SIG_DFL]  # nohup is obeyed
    for it in before:
        signal.signal(it, leave)
    try:
        yield
    finally:
        for it in before:
            signal.signal(it, signal.SIG_DFL)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = "is in use" if getattr(error, "errno", None) == errno.EADDRINUSE else "cannot be used"
        raise FoldwiseError(f"--port {port} {cause}. Choose another, or leave it out to take a free one.") from error
