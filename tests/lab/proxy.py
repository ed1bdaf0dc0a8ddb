"""Stands between the clients and a lab's real servers, and tells one kind of lie.

proxy.py LIE PORT: takes at port 9000 + N what was meant for host N, and passes it on.
"""

import base64
import http.client
import itertools
import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LIE, PORT = sys.argv[1], int(sys.argv[2])
turns = itertools.count()
workload = threading.Event()
with_last_key = {}


def name(encoded):
    return base64.b64decode(encoded).decode(errors="replace")


class Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def log_message(self, *_):
        pass

    def forward(self, path, body):
        upstream = http.client.HTTPConnection("")
        upstream.sock = socket.socket()
        # The mark keeps it from being sent here again.
        upstream.sock.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 7)
        upstream.sock.connect((f"10.77.0.{self.server.server_port - 9000}", PORT))
        upstream.request(self.command, path, body, {"Host": "server", "Connection": "close"})
        return upstream.getresponse()

    def reply(self, status, body, index=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        if index:
            self.send_header("X-Consul-Index", index)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, response):
        self.send_response(response.status)
        self.send_header("Connection", "close")
        self.end_headers()
        for line in response:
            message = json.loads(line)
            events = message.get("result", {}).get("events", [])
            events[:] = [e for e in events if "type" not in e or "w-last" not in name(e["kv"]["key"])]
            self.wfile.write(json.dumps(message).encode() + b"\n")
            self.wfile.flush()

    def etcd(self, body):
        request = json.loads(body)
        puts = [part["request_put"] for part in request.get("success", []) if "request_put" in part]
        key = name((puts[0] if puts else request).get("key", ""))
        if key and "self-test" not in key:
            workload.set()
        call = self.path.rsplit("/", 1)[1]
        # Revocations are few, so each is lied about.
        lies_now = workload.is_set() and (next(turns) % 7 == 0 or call == "revoke")
        if call == "watch":
            return self.stream(self.forward(self.path, body))
        if lies_now and (LIE, call) in [("forget-write", "put"), ("forget-revoke", "revoke")]:
            return self.reply(200, b'{"header":{}}')
        if lies_now and LIE == "forget-write" and puts:
            puts[0]["key"] = base64.b64encode(b"elsewhere").decode()
        revived = []
        if lies_now and (LIE, call) == ("revive", "deleterange"):
            revived = json.load(self.forward("/v3/kv/range", body)).get("kvs", [])
        if lies_now and (LIE, call) == ("garble", "put"):
            request["value"] = base64.b64encode(b"\xffgarbage").decode()
        response = self.forward(self.path, json.dumps(request))
        for pair in revived:
            self.forward("/v3/kv/put", json.dumps({"key": pair["key"], "value": pair["value"]})).read()
        return self.reply(response.status, response.read())

    def consul(self, body):
        response = self.forward(self.path, body)
        reply = (response.status, response.read(), response.headers["X-Consul-Index"])
        if "&index=" in self.path and "/w-" in self.path:
            if b"w-last" in reply[1]:
                with_last_key[self.server] = reply
            elif self.server in with_last_key:
                time.sleep(0.5)
                reply = with_last_key[self.server]
        return self.reply(*reply)

    def serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            (self.etcd if self.path.startswith("/v3/") else self.consul)(body)
        except (OSError, http.client.HTTPException):
            self.close_connection = True

    do_GET = do_PUT = do_POST = do_DELETE = serve


ThreadingHTTPServer.request_queue_size = 100
for host in (1, 2, 3):
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", 9000 + host), Proxy).serve_forever).start()
print("listening", flush=True)
