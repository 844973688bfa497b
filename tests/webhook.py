"""An HTTP server on loopback that notes what it is sent, and answers as the test says."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook:
    def __init__(self, status=200, reply=b"{}"):
        self.status, self.reply = status, reply
        self.status_of = lambda body: None  # a status for one message, in place of `status`
        self.sent = []  # every body, accepted or not
        self.received = []  # the bodies that it accepted
        self.headers = []  # of every request
        self.answering = threading.Event()
        self.answering.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))), hook.status
                hook.headers.append(self.headers)
                if body:
                    status = hook.status_of(json.loads(body)) or status
                    hook.sent.append(json.loads(body))
                hook.answering.wait(600)
                if status == 200 and body:
                    hook.received.append(json.loads(body))
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(hook.reply)

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a client that gave up
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
