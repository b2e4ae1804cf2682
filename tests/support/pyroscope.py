"""A stand-in for Pyroscope on the loopback address. It holds requests to the schema of push.v1 and to the server's
default limits, and refuses, stalls or fails as it is told."""
import collections
import gzip
import http.server
import json
import re
import ssl
import threading
import uuid
from pathlib import Path
from string import Template

METHOD = "/push.v1.PusherService/Push"
Pushed = collections.namedtuple("Pushed", "labels id type time stacks raw")


def unit_arguments(**variables):
    """What the packaged systemd unit gives sonde."""
    unit = (Path(__file__).resolve().parents[2] / "packaging/sonde-push.service").read_text()
    line = re.search(r"^ExecStart=\S+ ((.*\\\n)*.*)", unit, re.M)[1].replace("\\\n", "")
    return [Template(word).substitute(variables) for word in line.split() if word != "$OPTIONS"]


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def message(data, known):
    """{field: [values]}, of which only the `known` may be there."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        assert tag >> 3 in known and tag & 7 in (0, 2), f"unknown field {tag}"
        if tag & 7:
            assert at + value <= len(data)
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def packed(data):
    numbers, at = [], 0
    while at < len(data):
        value, at = varint(data, at)
        numbers.append(value)
    return numbers


def read_labels(pairs):
    labels = [(pair[1][0].decode(), pair[2][0].decode()) for pair in (message(pair, {1, 2}) for pair in pairs)]
    assert len(dict(labels)) == len(labels) <= 30
    assert all(re.fullmatch(r"[a-zA-Z_]\w{,1023}", name, re.A) and len(value.encode()) <= 2048
               for name, value in labels)
    assert dict(labels)["service_name"] and re.fullmatch(r"[a-zA-Z_:][\w:]*", dict(labels)["__name__"])
    return dict(labels)


def read_profile(plain):
    """The type, the time, and the weight of each stack of names."""
    profile = message(plain, range(1, 15))
    strings = [text.decode() for text in profile[6]]
    assert len(plain) <= 4 << 20 and len(profile[2]) <= 4000 and strings[0] == ""
    types = [strings[message(kind, {1, 2})[1][0]] for kind in profile[1] + profile[11]]
    assert not re.search("[-:]", "".join(types))
    functions = {function[1][0]: strings[function[2][0]] for function in (message(f, range(1, 6)) for f in profile[5])}
    locations = {place[1][0]: [functions[message(line, {1, 2})[1][0]] for line in place[4]]
                 for place in (message(place, range(1, 6)) for place in profile[4])}
    stacks = collections.Counter()
    for sample in (message(sample, {1, 2}) for sample in profile[2]):  # a sample's labels would multiply the series
        _, weight = packed(sample[2][0])
        stacks[tuple(name for number in packed(sample[1][0]) for name in locations[number])[::-1]] += weight
    return types[1], profile[9][0], stacks


def read_request(body):
    size = 0
    for series in (message(series, {1, 2}) for series in message(body, {1})[1]):
        for sample in (message(sample, {1, 2}) for sample in series[2]):
            plain = gzip.decompress(sample[1][0])
            size += len(plain)
            assert size <= 2 << 20, "over the burst size"
            yield Pushed(read_labels(series[1]), uuid.UUID(sample[2][0].decode()), *read_profile(plain), sample[1][0])


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.headers.append(self.headers)
        action = server.script.pop(0) if server.script else server.otherwise
        if action == "shun":
            server.shunned = body
        if body == server.shunned:
            action = 429
        if action == "slow":
            server.closing.wait(0.4)
            action = 200
        if action == "stall":
            server.closing.wait()
        elif action == "page":
            self.answer(200, b"<html>Sign in</html>", "text/html")
        elif action != 200:
            text = {"code": "unknown", "message": f"as told\x1b[2J {self.headers.get('Authorization', '')}"}
            self.answer(action, json.dumps(text).replace("\\u001b", "\x1b").encode(), "application/json")
        else:
            try:
                assert self.path == server.prefix + METHOD and self.headers["Content-Type"] == "application/proto"
                server.profiles += list(read_request(body))
                self.answer(200, b"", "application/proto")
            except Exception as error:
                server.violations.append(repr(error))
                self.answer(400, repr(error).encode(), "application/json")

    def answer(self, status, body, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """`script` has the answers to the next requests, and `otherwise` that to the rest: a status, "slow", "stall",
    "page", or "shun", which is 429 to that body from then on."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.otherwise, self.prefix, self.shunned = [], 200, "", None
        self.profiles, self.headers, self.violations = [], [], []
        self.closing = threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
        assert not self.violations

    def stacks(self, **labels):
        """As the server would total them: profiles of one series and millisecond count once."""
        distinct = {(frozenset(pushed.labels.items()), pushed.time // 10**6): pushed for pushed in self.profiles
                    if labels.items() <= pushed.labels.items()}
        return sum((pushed.stacks for pushed in distinct.values()), collections.Counter())
