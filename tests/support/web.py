"""A server on loopback, which speaks plain HTTP and enough of S3's protocol to be read from."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append((self.path, self.headers))
        server.is_awake.wait()
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if "list-type" in query:
            return self.answer(200, self.listing(url.path.rstrip("/") + "/", query))
        body = server.files.get(unquote(url.path), 404)
        if isinstance(body, int):
            return self.answer(body, b"")
        if server.has_ranges and (wanted := self.headers["Range"]):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            place = f"bytes {first}-{last}/{len(body)}"
            return self.answer(206, body[first : last + 1], place)
        self.answer(200, body)

    do_HEAD = do_GET

    def answer(self, status, body, place=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if self.server.encoding:
            self.send_header("Content-Encoding", self.server.encoding)
        if place:
            self.send_header("Content-Range", place)
            self.server.ranged_bytes += len(body)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2] if self.server.cuts_short else body)

    def listing(self, bucket, query):
        prefix, entries = query.get("prefix", ""), {}
        for path, body in sorted(self.server.files.items()):
            if path.startswith(bucket + prefix):
                key = path.removeprefix(bucket)
                folder, slash, _ = key.removeprefix(prefix).partition("/")
                entry = f"<Contents><Key>{key}</Key><Size>{len(body)}</Size></Contents>"
                if slash and "delimiter" in query:
                    entry = f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
                entries[entry] = None
        count = f"<KeyCount>{len(entries)}</KeyCount>"
        return f"<ListBucketResult>{count}{''.join(entries)}</ListBucketResult>".encode()


@contextmanager
def serving():
    """`files` maps a path to its bytes, or to a status."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.ranged_bytes = {}, [], 0
        server.has_ranges, server.cuts_short = True, False
        server.encoding, server.is_awake = "", threading.Event()
        server.is_awake.set()
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_awake.set()
            server.shutdown()
