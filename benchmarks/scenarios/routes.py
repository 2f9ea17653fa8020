"""A server with ROUTES routes, of which one leaks, and the traffic that visits each in turn."""

import os
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

PATHS = ["/shelf/kept", *(f"/shelf/{number}" for number in range(1, int(os.environ["ROUTES"])))]
kept = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == PATHS[0]:
            kept.append(bytearray(2000))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def visit(url):
    for path in PATHS:
        connection = HTTPConnection(urlsplit(url).netloc)
        connection.request("GET", path)
        connection.getresponse().read()
        connection.close()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
