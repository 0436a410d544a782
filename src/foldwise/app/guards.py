"""The app holds patient data, so only the page that it served, in a browser on this machine, may ask for any."""

import hmac
import re

from flask import Flask, Response, abort, request

from foldwise.words import tr

LOOPBACK = "127.0.0.1"
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, since an SSH tunnel may give it another
MOST_UPLOAD_BYTES = 2**30
MOST_UPLOAD_FILES = 5000
MOST_MESSAGE_BYTES = 2**16
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # so the browser keeps no picture on disk
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"


def guard(app: Flask, token: str) -> None:
    """The token is the first part of every path. A cookie would also go to any other server on this machine."""
    app.config.update(MAX_CONTENT_LENGTH=MOST_MESSAGE_BYTES)

    @app.before_request
    def admit() -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        # A site whose name has been pointed at this machine gives itself away by its Host.
        if not OWN_HOST.fullmatch(host) or origin not in (None, f"http://{host}"):
            abort(403, "Only the app's own page may ask for this.")
        if not hmac.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, tr("Open the whole address that `foldwise review` printed. It is new at every start."))

    @app.after_request
    def seal(response: Response) -> Response:
        for name, value in HEADERS.items():
            if name != "Content-Security-Policy" or name not in response.headers:
                response.headers[name] = value
        return response
