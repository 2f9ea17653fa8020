"""The relay between a client and a server."""

import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from leakbook.workloads.routes.exchanges import AnswerReader, RequestReader
from leakbook.workloads.routes.relay import Relay

EMPTY = b"HTTP/1.1 204 No Content\r\n\r\n"


@pytest.mark.parametrize("piece", [1, 1000])
@pytest.mark.parametrize(
    ("sent", "answer", "noted"),
    [
        (
            b"HEAD /a?b=c HTTP/1.1\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
            ("HEAD", "/a", 200),
        ),
        (
            b"PUT http://u:p@h/a HTTP/1.1\r\n\r\n",
            b"HTTP/1.1 100 Continue\r\n\r\n" + EMPTY,
            ("PUT", "/a", 204),
        ),
        (
            b"POST /a HTTP/1.1\r\nContent-Length: 19\r\n\r\nGET /b HTTP/1.1\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nc\r\nHTTP/1.1 500\r\n0\r\n\r\n",
            ("POST", "/a", 200),
        ),
    ],
    ids=["HEAD", "100 Continue", "bodies that look like HTTP"],
)
def test_each_answer_is_paired_with_its_request(sent, answer, noted, piece):
    notes, requests = [], RequestReader()
    answers = AnswerReader(lambda request, status: notes.append((*request, status)))
    for _ in range(2):
        for start in range(0, len(sent), piece):
            answers.unanswered.extend(requests.read(sent[start : start + piece]))
        for start in range(0, len(answer), piece):
            answers.read(answer[start : start + piece])
        assert answers.is_idle
    assert notes == [noted] * 2


def test_a_client_keeps_its_connection_when_the_server_ends_an_idle_one():
    has_closed = threading.Semaphore(0)

    def answer_once_each(listener):
        for _ in range(2):
            with listener.accept()[0] as connection:
                connection.recv(1000)
                connection.sendall(EMPTY)
                connection.shutdown(socket.SHUT_WR)
                connection.recv(1)
            has_closed.release()

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as cleanup:
        threading.Thread(target=answer_once_each, args=[listener], daemon=True).start()
        relay = Relay(SimpleNamespace(cleanup=cleanup), listener.getsockname()[1])
        with closing(HTTPConnection("127.0.0.1", relay.port, timeout=60)) as client:
            for _ in range(2):
                client.request("GET", "/")
                client.getresponse().read()
                assert has_closed.acquire(timeout=60)
        assert relay.take_statuses() == {204: 2}
