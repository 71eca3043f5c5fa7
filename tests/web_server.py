"""A static web server on loopback, with byte ranges and without directory listings."""

from werkzeug.utils import send_from_directory
from werkzeug.wrappers import Request

from tests.fault_server import serve_with_faults


def serve_directory(directory, validators=("ETag",)):
    """Serve `directory` behind a FaultInjector. `validators` are the version headers it sends."""

    @Request.application
    def handle_request(request):
        response = send_from_directory(directory, request.path[1:], request.environ)
        for header in {"ETag", "Last-Modified"}.difference(validators):
            del response.headers[header]
        return response

    return serve_with_faults(handle_request)
