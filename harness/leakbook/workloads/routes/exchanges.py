"""Reads the requests and answers of one HTTP/1 connection as they pass. It keeps no header, query or body."""

import re
from collections import deque
from collections.abc import Callable

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, HttpResponseParser

from leakbook.model.routes import NO_ANSWER, RequestLine

STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([2-5]\d\d)")
TARGET = re.compile(r"(?:\w+://[^/?#]*)?(?P<path>[^?#]*)")
SWITCHING_PROTOCOLS = 101


class RequestReader:
    def __init__(self) -> None:
        self.parser = HttpRequestParser(self)
        self.target = b""
        self.found: list[RequestLine] = []
        self.keeps_alive = False

    def read(self, chunk: bytes) -> list[RequestLine]:
        """Those whose headers end in this chunk."""
        self.found = []
        try:
            self.parser.feed_data(chunk)
        except HttpParserError, HttpParserUpgrade:  # the server is the judge of it
            self.parser = HttpRequestParser(self)
        return self.found

    def on_message_begin(self) -> None:
        self.target = b""

    def on_url(self, part: bytes) -> None:
        self.target += part

    def on_headers_complete(self) -> None:
        target = TARGET.match(self.target.decode("latin-1"))
        assert target
        self.found.append(RequestLine(self.parser.get_method().decode(), target["path"]))
        self.keeps_alive = self.parser.should_keep_alive()


class AnswerReader:
    """Tells `note` of each status, with its request if that could be read."""

    def __init__(self, note: Callable[[RequestLine | None, int], None]) -> None:
        self.note = note
        self.unanswered: deque[RequestLine] = deque()
        self.keeps_alive = self.has_switched = False
        self.restart()

    def restart(self) -> None:
        self.parser = HttpResponseParser(self)
        self.parser.set_dangerous_leniencies(lenient_headers=True, lenient_optional_cr_before_lf=True)
        self.is_in_body = self.has_no_body = False

    @property
    def is_idle(self) -> bool:
        return not (self.unanswered or self.is_in_body)

    def read(self, chunk: bytes) -> None:
        if self.has_switched:
            return
        try:
            self.parser.feed_data(chunk)
        except HttpParserError, HttpParserUpgrade:
            if self.unanswered and (line := STATUS_LINE.match(chunk)):
                self.note(self.unanswered.popleft(), int(line[1]))
            self.keeps_alive = False
            self.restart()
        if self.has_no_body:  # the parser would wait for the length that the headers gave
            self.restart()

    def end(self) -> None:
        while self.unanswered:
            self.note(self.unanswered.popleft(), NO_ANSWER)

    def on_headers_complete(self) -> None:
        status = self.parser.get_status_code()
        self.has_switched = status == SWITCHING_PROTOCOLS
        if status >= 200 or self.has_switched:
            request = self.unanswered.popleft() if self.unanswered else None
            self.note(request, status)
            self.is_in_body, self.has_no_body = True, request is not None and request.method == "HEAD"
            self.keeps_alive = self.parser.should_keep_alive() and not self.has_switched

    def on_message_complete(self) -> None:
        self.is_in_body = False
