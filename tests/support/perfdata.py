"""Builds synthetic perf.data files, independently of sonde's writer.

    rec = Recording()
    rec.comm(100, "app", time=1)
    rec.mmap(100, 0x400000, 0x1000, "/bin/app", time=2)
    rec.sample(100, 0x400010, time=3, period=7, callchain=[USER, 0x400010, 0x400200])
    rec.write(tmp_path / "perf.data")      # or pipe=True, compressed=1 or 2

Records are written in the order given. `Recording(order=">")` makes a big-endian file.
"""

import struct
from dataclasses import dataclass, field
from pathlib import Path

# perf_event_attr.type
HARDWARE, SOFTWARE, TRACEPOINT = 0, 1, 2

# perf_event_attr.sample_type
(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER) = (1 << bit for bit in range(17))
PHYS_ADDR, CGROUP, DATA_PAGE_SIZE, WEIGHT_STRUCT = 1 << 19, 1 << 21, 1 << 22, 1 << 24

# perf_event_attr.read_format
FORMAT_ID, FORMAT_GROUP = 4, 8

# Markers in call chains
KERNEL, USER, USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640

# perf_event_header.misc
MISC_KERNEL, MISC_USER = 1, 2

SAMPLE_ID_ALL = 1 << 18
FREQ = 1 << 10
CONTEXT_SWITCH = 1 << 26
ATTR_SIZE = 112

COMMON_FIELDS = (
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
)
HEADER_PAGE = (
    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
)


def padded(text, unit=8):
    """`text` with a terminating zero, filled up to a multiple of `unit`."""
    data = text if isinstance(text, bytes) else str(text).encode()
    return data + bytes(unit - len(data) % unit)


def zstd_stored(data, block=60000):
    """An unfinished zstd frame of stored blocks, as perf's streams are never finished."""
    blocks = (data[at:at + block] for at in range(0, len(data), block))
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        (len(piece) << 3).to_bytes(3, "little") + piece for piece in blocks)


def walk(path):
    """Yields (offset, type, size) for each record of a plain little-endian file or pipe."""
    data = Path(path).read_bytes()
    at, end = 16, len(data)
    if struct.unpack_from("<Q", data, 8)[0] != 16:
        at, size = struct.unpack_from("<QQ", data, 40)
        end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind in (66, 71):  # tracing and AUX data follow their records
            size += struct.unpack_from("<I", data, at + 8)[0]
        yield at, kind, size
        at += size


@dataclass
class Event:
    name: str = "cpu-clock"
    type: int = SOFTWARE
    config: int = 0
    sample_type: int = IP | TID | TIME | CPU | PERIOD | CALLCHAIN | IDENTIFIER
    period: int = 1
    read_format: int = 0
    flags: int = SAMPLE_ID_ALL
    regs_user: int = 0
    stack_user: int = 0
    branch_sample_type: int = 0
    config1: int = 0
    # For a tracepoint named "system:event": (declaration, offset, size, signed) and the format.
    fields: list = field(default_factory=list)
    print_format: str = '""'


class Recording:
    def __init__(self, *events, order="<", arch="x86_64", cmdline=("perf", "record")):
        self.events = list(events) or [Event()]
        self.order = order
        self.records = []
        self.groups = []  # (name, leader's index, members)
        self.build_ids = []  # (path, bytes)
        self.more_ids = {}  # by an event's index; only in a file
        self.features = {
            3: self.string("host"),
            4: self.string("6.1.0"),
            6: self.string(arch),
            7: self.pack("II", 4, 4),
            11: self.pack("I", len(cmdline)) + b"".join(map(self.string, cmdline)),
        }

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        data = padded(text, 64)
        return self.pack("I", len(data)) + data

    @staticmethod
    def id_of(event_index):
        return 1000 + event_index

    # Records

    def encode(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        self.records.append(self.encode(kind, body, misc))

    def _select(self, event, parts):
        return b"".join(data for bit, data in parts if self.events[event].sample_type & bit)

    def sideband(self, kind, body, pid, tid=None, time=0, cpu=0, misc=0, event=0):
        """A kernel record other than a sample, with its trailing ids."""
        ident = self.pack("Q", self.id_of(event))
        trailer = self._select(event, [
            (TID, self.pack("ii", pid, pid if tid is None else tid)), (TIME, self.pack("Q", time)),
            (ID, ident), (STREAM_ID, ident), (CPU, self.pack("II", cpu, 0)), (IDENTIFIER, ident)])
        self.record(kind, body + trailer * bool(self.events[event].flags & SAMPLE_ID_ALL), misc)

    def comm(self, pid, name, tid=None, time=0, exec=False):
        body = self.pack("ii", pid, pid if tid is None else tid) + padded(name)
        self.sideband(3, body, pid, tid, time, misc=0x2000 * exec)

    def mmap(self, pid, start, length, path, offset=0, time=0, build_id=None, prot=5):
        """An MMAP2 record; pid -1 maps the kernel."""
        identity = struct.pack("B3x20s", len(build_id), build_id) if build_id else bytes(24)
        body = (self.pack("iiQQQ", pid, max(pid, 0), start, length, offset) + identity
                + self.pack("II", prot, 2) + padded(path))
        mode = MISC_KERNEL if pid < 0 else MISC_USER
        self.sideband(10, body, pid, None, time, misc=mode | 0x4000 * bool(build_id))

    def fork(self, pid, parent, tid=None, time=0):
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        self.sideband(7, body, parent, None, time)

    def exit(self, pid, parent=1, tid=None, time=0):
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        self.sideband(4, body, pid, tid, time)

    def lost(self, count, pid=0, time=0, event=0):
        self.sideband(2, self.pack("QQ", self.id_of(event), count), pid, None, time, event=event)

    def throttle(self, pid=0, time=0, resume=False):
        self.sideband(5 + resume, self.words([time, self.id_of(0), self.id_of(0)]), pid, None, time)

    def switch(self, pid, out, tid=None, time=0, preempted=False, cpu=0):
        self.sideband(14, b"", pid, tid, time, cpu, misc=0x2000 * out | 0x4000 * preempted)

    def deferred_callchain(self, pid, cookie, callchain, time=0):
        self.sideband(22, self.words([cookie, len(callchain), *callchain]), pid, None, time,
                      misc=MISC_USER)

    def round(self):
        self.record(68)

    def sample(self, pid, ip, tid=None, time=0, period=1, cpu=0, event=0, callchain=(), addr=0,
               raw=b"", branches=(), counts=(), regs=(), stack=b"", weight=0, misc=None,
               data_src=0, phys_addr=0, page_size=0, cgroup=0):
        """`branches` are (from, to, flags); `counts` has one value per event of the group."""
        ident = self.pack("Q", self.id_of(event))
        raw += bytes((4 - len(raw)) % 8)
        counted = [word for index, count in enumerate(counts)
                   for word in (count, self.id_of(event + index))]
        body = self._select(event, [
            (IDENTIFIER, ident), (IP, self.pack("Q", ip)),
            (TID, self.pack("ii", pid, pid if tid is None else tid)), (TIME, self.pack("Q", time)),
            (ADDR, self.pack("Q", addr)), (ID, ident), (STREAM_ID, ident),
            (CPU, self.pack("II", cpu, 0)), (PERIOD, self.pack("Q", period)),
            (READ, self.words([len(counts), *counted])),
            (CALLCHAIN, self.words([len(callchain), *callchain])),
            (RAW, self.pack("I", len(raw)) + raw),
            (BRANCH_STACK, self.words([len(branches), *(word for b in branches for word in b)])),
            (REGS_USER, self.words([2, *regs] if regs else [0])),
            (STACK_USER, self.words([len(stack)]) + stack + self.words([len(stack)] * bool(stack))),
            (WEIGHT | WEIGHT_STRUCT, self.pack("Q", weight)), (DATA_SRC, self.pack("Q", data_src)),
            (PHYS_ADDR, self.pack("Q", phys_addr)), (CGROUP, self.pack("Q", cgroup)),
            (DATA_PAGE_SIZE, self.pack("Q", page_size))])
        if misc is None:
            misc = MISC_KERNEL if ip >> 63 else MISC_USER
        self.record(9, body, misc)

    # Headers

    def attr(self, event):
        flags = event.flags
        if self.order == ">":  # bit-fields start at the other end
            flags = int(f"{flags:064b}"[::-1], 2)
        return self.pack(
            "II5Q8xQ8xQQI", event.type, ATTR_SIZE, event.config, event.period, event.sample_type,
            event.read_format, flags, event.config1, event.branch_sample_type, event.regs_user, event.stack_user,
        ).ljust(ATTR_SIZE, b"\0")

    def tracing_data(self):
        def sized(text):
            return self.pack("Q", len(text)) + text.encode()

        points = [event for event in self.events if event.type == TRACEPOINT]
        data = (b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
                + b"header_page\0" + sized(HEADER_PAGE) + b"header_event\0" + sized("")
                + self.pack("II", 0, len(points)))
        for event in points:
            system, name = event.name.split(":")
            fields = "".join("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % entry
                             for entry in event.fields)
            data += system.encode() + b"\0" + self.pack("I", 1) + sized(
                f"name: {name}\nID: {event.config}\nformat:\n{COMMON_FIELDS}{fields}\n"
                f"print fmt: {event.print_format}\n")
        return data + self.pack("IIQ", 0, 0, 0) if points else b""

    def build_id_record(self, path, build_id):
        body = self.pack("i20sB3x", -1, build_id, len(build_id)) + padded(path, 64)
        return self.encode(67, body, 0x8000 | (MISC_KERNEL if str(path)[0] == "[" else MISC_USER))

    def all_features(self, compressed):
        features = dict(self.features)
        features[12] = self.pack("II", len(self.events), ATTR_SIZE) + b"".join(
            self.attr(event) + self.pack("I", 1) + self.string(event.name)
            + self.pack("Q", self.id_of(index)) for index, event in enumerate(self.events))
        if self.groups:
            features[17] = self.pack("I", len(self.groups)) + b"".join(
                self.string(name) + self.pack("II", *rest) for name, *rest in self.groups)
        if compressed:
            features[27] = self.pack("5I", 0, 1, 1, 1, 528384)
        return features

    def data(self, compressed):
        data = b"".join(self.records)
        if not compressed:
            return data
        stream = zstd_stored(data)
        pieces = [stream[at:at + 50000] for at in range(0, len(stream), 50000)]
        if compressed == 1:
            return b"".join(self.encode(81, piece) for piece in pieces)
        return b"".join(self.encode(83, self.pack("Q", len(piece)) + piece + bytes(-len(piece) % 8))
                        for piece in pieces)

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def as_pipe(self, compressed=0):
        parts = [self.magic(), self.pack("Q", 16)]
        parts += [self.encode(64, self.attr(event) + self.pack("Q", self.id_of(index)))
                  for index, event in enumerate(self.events)]
        parts += [self.encode(80, self.pack("Q", bit) + data)
                  for bit, data in sorted(self.all_features(compressed).items())]
        if tracing := self.tracing_data():
            tracing += bytes(-len(tracing) % 8)
            parts.append(self.encode(66, self.pack("II", len(tracing), 0)) + tracing)
        parts += [self.build_id_record(*entry) for entry in self.build_ids]
        return b"".join(parts) + self.data(compressed)

    def as_file(self, compressed=0):
        features = self.all_features(compressed)
        features[1] = self.tracing_data()
        features[2] = b"".join(self.build_id_record(*entry) for entry in self.build_ids)
        features = {bit: data for bit, data in sorted(features.items()) if data}
        ids, attrs = bytearray(), bytearray()
        for index, event in enumerate(self.events):
            own = self.words([self.id_of(index), *self.more_ids.get(index, ())])
            attrs += self.attr(event) + self.words([104 + len(ids), len(own)])
            ids += own
        data = self.data(compressed)
        data_at = 104 + len(ids) + len(attrs)
        table, at = b"", data_at + len(data) + 16 * len(features)
        for section in features.values():
            table += self.words([at, len(section)])
            at += len(section)
        bits = sum(1 << bit for bit in features)
        header = self.magic() + self.words([
            104, ATTR_SIZE + 16, 104 + len(ids), len(attrs), data_at, len(data), 0, 0,
            *(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64))])
        return header + ids + attrs + data + table + b"".join(features.values())

    def write(self, path, pipe=False, compressed=0):
        Path(path).write_bytes(self.as_pipe(compressed) if pipe else self.as_file(compressed))
        return path


def varied_recording(order="<"):
    """A small recording with most kinds of records and sample fields."""
    everything = (IP | TID | TIME | ADDR | CALLCHAIN | CPU | PERIOD | BRANCH_STACK | REGS_USER | STACK_USER
                  | WEIGHT | IDENTIFIER)
    point = Event("app:step", TRACEPOINT, 7, IP | TID | TIME | CPU | PERIOD | RAW | IDENTIFIER,
                  fields=[("int count", 8, 4, 1), ("__data_loc char[] name", 12, 4, 0)],
                  print_format='"count=%d name=%s %s", REC->count, __get_str(name), '
                               '__print_flags(REC->count & 3, "|", { 1, "A" }, { 2, "B" })')
    rec = Recording(Event(), Event("cycles", HARDWARE, 0, everything, regs_user=0x1C0, stack_user=64), point,
                    order=order)
    rec.groups.append(("{anon_group}", 0, 2))
    rec.build_ids.append(("/bin/app", bytes(range(20))))
    rec.mmap(-1, 2**64 - 2**31, 2**24, "[kernel.kallsyms]_text", offset=2**64 - 2**31)
    rec.comm(100, "app", time=1000, exec=True)
    rec.mmap(100, 0x400000, 0x1000, "/bin/app", time=2000)
    rec.mmap(100, 0x500000, 0x1000, "/lib/other.so", time=2000, build_id=b"\1" * 20)
    rec.fork(101, 100, time=3000)
    rec.sample(100, 0x400010, time=4000, period=7, callchain=[USER, 0x400010, 0x500200])
    rec.sample(101, 2**64 - 2**31 + 16, time=5000, period=11, cpu=1,
               callchain=[KERNEL, 2**64 - 2**31 + 16, USER, 0x400020])
    rec.round()
    rec.sample(100, 0x400030, time=6000, period=13, event=1, callchain=[USER, 0x400030], addr=0x1234, weight=5,
               branches=[(0x400010, 0x500010, 0)], regs=[0x7000, 0x7000, 0x400030], stack=bytes(64))
    rec.sample(101, 0x400040, time=7000, event=2, raw=rec.pack("HBBiiI", 7, 0, 0, 101, -3, 4 << 16 | 16) + b"abc\0")
    rec.switch(100, out=True, time=8000, preempted=True)
    rec.switch(100, out=False, time=8500)
    rec.exit(101, 100, time=9000)
    rec.round()
    return rec
