"""A WSGI server on loopback that fails selected requests."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager
from http import HTTPStatus

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

_ERROR_CODES = {403: "AccessDenied", 500: "InternalError", 503: "ServiceUnavailable"}


class FaultInjector:
    """WSGI middleware that records requests, and fails those for which `should_fail` is true.

    `fault` is an HTTP status, "disconnect", "applied" (the request takes effect and then reports
    500), or "ignored" (it reports success and has no effect).
    """

    def __init__(self, application):
        self._application = application
        self._lock = threading.Lock()
        self.reset()

    def reset(self, should_fail=lambda request: False, fault=503):
        self.should_fail, self.fault = should_fail, fault
        self.requests, self.failed_requests = [], []

    def fail_request(self, index, fault=503, repetitions=float("inf")):
        """Fail the request at `index`, and the repetitions of that request."""
        counts = Counter()

        def should_fail(request):
            counts[request] += 1 if self.requests[index : index + 1] == [request] else 0
            return 0 < counts[request] <= repetitions

        self.reset(should_fail, fault)

    def __call__(self, environ, start_response):
        request = f"{environ['REQUEST_METHOD']} {environ['RAW_URI']}"
        with self._lock:
            self.requests.append(request)
            is_failed = self.should_fail(request)
        if not is_failed:
            return self._application(environ, start_response)
        self.failed_requests.append(request)
        if self.fault == "applied":
            Response.from_app(self._application, environ, buffered=True)
        else:
            Request(environ).get_data()
        if self.fault == "disconnect":
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        if self.fault == "ignored":
            return Response("<CopyObjectResult/>")(environ, start_response)
        status = self.fault if self.fault in _ERROR_CODES else 500
        body = (
            f"<Error><Code>{_ERROR_CODES[status]}</Code>"
            f"<Message>{HTTPStatus(status).phrase}</Message></Error>"
        )
        return Response(body, status, mimetype="application/xml")(environ, start_response)


@contextmanager
def serve_with_faults(application):
    """Yield a FaultInjector in front of `application`, with its base URL in `url`."""
    injector = FaultInjector(application)
    server = make_server("127.0.0.1", 0, injector, threaded=True)
    injector.url = f"http://127.0.0.1:{server.server_port}"
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield injector
    finally:
        server.shutdown()
        thread.join()
