"""Loopback servers that behave as PyTorch's wheel index and GitHub's API do."""

import json
import re
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

_CHUNK = 2**20


class Server:
    def __init__(self):
        self.requests = []  # method, path and headers
        self.rate, self.sent = None, 0  # bytes a second for all connections together, and so far
        self._link = threading.Lock()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                owner.requests.append((self.command, self.path, self.headers))
                status, headers, body = owner.answer(self.path, self.headers, self.command)
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command == "GET":
                    with suppress(OSError):
                        owner._send(self.wfile, memoryview(body))

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _send(self, file, body):
        for start in range(0, len(body), _CHUNK):
            chunk = body[start : start + _CHUNK]
            with self._link:
                self.sent += len(chunk)
                time.sleep(len(chunk) / self.rate if self.rate else 0)
            file.write(chunk)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class WheelIndex(Server):
    """Static pages, %2B in links, 403 for what is missing, and faults on request."""

    def __init__(self):
        super().__init__()
        self.root = f"{self.url}/whl/nightly/cpu"
        self._wheels = {}  # by channel and file name: its path, or a function that makes it
        self._making = threading.Lock()
        self.unlisted = set()
        self.faults = {}  # by file name or "page": what its next requests get; the last one stays

    def add(self, filename, wheel, *faults, channel="cpu"):
        self._wheels[channel, filename] = wheel
        self.faults[filename] = list(faults)

    def downloads(self):
        return [unquote(p) for method, p, _ in self.requests if method == "GET" and ".whl" in p]

    def _page(self, channel, project):
        names = [n for c, n in sorted(self._wheels) if c == channel and n.startswith(f"{project}-")]
        links = [
            "<a"
            f' href="{self.url * (number % 2)}/whl/nightly/{channel}/{quote(name)}">{name}</a><br/>'
            for number, name in enumerate(names)
            if name not in self.unlisted
        ]
        page = f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>".encode()
        return (200, {"Content-Type": "text/html"}, page) if links else (403, {}, b"")

    def answer(self, path, headers, method):
        found = re.fullmatch(r"/whl/nightly/([^/]+)/([^/+]+)(/?)", path)
        if not found or "urllib" in headers.get("User-Agent", ""):
            return 403, {}, b""
        channel, name = found[1], unquote(found[2])
        faults = self.faults.get("page" if found[3] else name) or [None]
        fault = faults.pop(0) if len(faults) > 1 and method == "GET" else faults[0]
        if isinstance(fault, int):
            return fault, {}, b""
        if found[3]:
            return self._page(channel, name)
        with self._making:  # a download and its range requests come at once
            if callable(wheel := self._wheels.get((channel, name))):
                wheel = self._wheels[channel, name] = wheel()
        if wheel is None:
            return 403, {}, b""
        size = wheel.stat().st_size
        if method == "HEAD":
            return 200, {"Content-Length": size, "Accept-Ranges": "bytes"}, b""
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", headers.get("Range", ""))
        start, end = (int(wanted[1]), int(wanted[2] or size - 1)) if wanted else (0, size - 1)
        with wheel.open("rb") as file:
            file.seek(start)
            data = file.read(end + 1 - start)
        extra = {"Content-Range": f"bytes {start}-{end}/{size}"} if wanted else {}
        if fault == "truncated":  # the connection breaks off
            extra["Content-Length"] = len(data)
        return 206 if wanted else 200, extra, data[: len(data) // 2] if fault else data


class GitHubApi(Server):
    def __init__(self):
        super().__init__()
        self.issues, self.moved, self.deleted = {}, {}, set()
        self.interruptions = []  # (status, headers) for the next requests
        self.files = {}  # by path: gists and attachments
        self.hook = lambda path, headers: None  # may give the answer in place of the usual one
        self.short_pages = 0  # so many of the next lack an issue, and do not say so
        self.slow_searches = 0  # so many of the next run out of time, and give only a part

    def add(self, number, body, comments=(), state="open", title="A bug", **more):
        self.issues[number] = dict(
            body=body, state=state, title=title, comments=[*comments], **more
        )

    def listed(self, number):
        issue = self.issues[number]
        created = datetime(2026, 1, 1) + timedelta(minutes=number)
        usual = {
            "html_url": f"https://github.com/pytorch/pytorch/issues/{number}",
            "labels": [{"name": "oncall: pt2"}],
            "assignees": [],
            "created_at": f"{created.isoformat()}Z",
            "updated_at": f"{(created + timedelta(len(issue['comments']))).isoformat()}Z",
        }
        return usual | issue | {"comments": len(issue["comments"])}

    def _search(self, asked):
        query, size, page = asked["q"][0], int(asked["per_page"][0]), int(asked["page"][0])
        if "is:issue" not in query or size > 100 or size * page > 1000:
            return 422, {}, b'{"message": "Validation Failed"}'
        latest = re.search(r"created:<=(\S+)|$", query)[1] or "9"
        listed = map(self.listed, sorted(self.issues, reverse=True))
        found = [item for item in listed if item["created_at"] <= latest]
        slow, self.slow_searches = self.slow_searches > 0, self.slow_searches - 1
        items = found[(page - 1) * size : page * size][: 1 if slow else size]
        if self.short_pages:
            items, self.short_pages = items[1:], self.short_pages - 1
        reply = {"total_count": len(found), "incomplete_results": slow, "items": items}
        return 200, {}, json.dumps(reply).encode()

    def answer(self, path, headers, method):
        if answer := self.hook(path, headers):
            return answer
        if self.interruptions:
            return *self.interruptions.pop(0), b'{"message": "API rate limit exceeded"}'
        parts = urlsplit(path)
        if parts.path == "/search/issues":
            return self._search(parse_qs(parts.query))
        if parts.path in self.files:
            return 200, {}, self.files[parts.path].encode()
        found = re.fullmatch(
            r"/(?:repos/\w+/\w+|repositories/1)/issues/(\d+)(/comments)?", parts.path
        )
        number = int(found[1]) if found else 0
        base = f"{self.url}/repositories/1/issues"
        if number in self.moved:
            return 301, {"Location": f"{base}/{self.moved[number]}"}, b""
        if number not in self.issues:
            return 410 if number in self.deleted else 404, {}, b"{}"
        issue = self.issues[number]
        if not found[2]:
            url = f"https://github.com/pytorch/pytorch/issues/{number}"
            data = issue | {"comments": len(issue["comments"]), "html_url": url, "labels": []}
            return 200, {}, json.dumps(data).encode()
        query = {name: int(values[0]) for name, values in parse_qs(parts.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        more = len(issue["comments"]) > page * size
        link = f'<{base}/{number}/comments?per_page={size}&page={page + 1}>; rel="next"'
        posts = [{"id": 900 + n, "body": text} for n, text in enumerate(issue["comments"])]
        comments = posts[(page - 1) * size : page * size]
        return 200, {"Link": link} if more else {}, json.dumps(comments).encode()
