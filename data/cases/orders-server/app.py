"""An order service that tracks the orders in flight. Run it with `python app.py PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

in_flight = {}


class Order:
    def __init__(self, fields):
        self.item, self.count = fields["item"], fields["count"]


class Orders(BaseHTTPRequestHandler):
    def do_POST(self):
        order = Order(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        in_flight[id(order)] = order
        if order.count > 10:
            return self.reply(409, {"error": f"too little {order.item} in stock"})
        self.reply(201, {"item": order.item})
        del in_flight[id(order)]

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Orders).serve_forever()
