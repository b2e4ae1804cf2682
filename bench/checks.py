"""Ways to tell that sonde did all the work that a peer did. Each takes the paths of their outputs, sonde's first, and
raises AssertionError if sonde's falls short or the peer's holds nothing. It may return a remark for the table."""
import base64
import collections
import gzip
import json
import math
import re
import zlib

TOP_ROWS = 10


def text_of(path):
    return path.read_text(errors="replace")


def assert_same(what, ours, theirs):
    assert theirs, f"the peer's output has no {what}"
    assert ours == theirs, f"the {what} differ: {str(ours)[:500]} here, {str(theirs)[:500]} from the peer"


def assert_near(what, ours, theirs, least, most):
    assert theirs and least <= ours / theirs <= most, f"{ours:,} {what} here, {theirs:,} from the peer"


def assert_at_least(what, ours, theirs, share):
    """Returns a remark if it is the peer that did much less."""
    assert_near(what, ours, theirs, share, math.inf)
    return f"with {theirs / ours:.0%} of the {what}" if theirs < ours / 2 else None


def of_texts(compare):
    """Makes a check of a function that compares two strings."""
    def check(ours, theirs):
        compare(text_of(ours), text_of(theirs))
    return check


def same_matches(what, pattern, share=1.0):
    """Makes a check that this share of the peer's matches is among ours, in any order."""
    def check(*paths):
        ours, theirs = (collections.Counter(re.findall(pattern, text_of(path), re.M)) for path in paths)
        assert_near(f"of the peer's {what}", (ours & theirs).total(), theirs.total(), share, 1)
    return check


same_lines = same_matches("lines", r"^.*\S.*$")


def table_rows(text):
    """[(the first percentage, the last column)], but for code without a symbol, which perf does not group."""
    rows = re.findall(r"^ +~?([+-]?[\d.]+)%  (?:.*\[[.k]\] |.*  )?(\S.*?)(?: \(inlined\))? *$", text, re.M)
    return [(float(share), name) for share, name in rows if not re.search(r"0x[0-9a-f]+$|^0{16}$", name)]


def same_top_rows(*paths, most=1.02):
    """perf 7.2 puts a function's result and parameters around its name."""
    ours, theirs = (table_rows(text_of(path)) for path in paths)
    top = theirs[:TOP_ROWS]
    found = sum(any(share and 0.98 <= mine / share <= most and part in name for mine, part in ours)
                for share, name in top)
    assert_near("of the peer's top rows", found, len(top), 0.8, 1)
    assert_at_least("rows", len(ours), len(theirs), 0.8)


def event_counts(report):
    return re.findall(r"^# Event count.*", report, re.M)


def same_totals(*paths):
    assert_same("totals", *(event_counts(text_of(path)) for path in paths))


def same_report(ours, theirs, **tolerance):
    same_totals(ours, theirs)
    same_top_rows(ours, theirs, **tolerance)


def same_call_tree(ours, theirs):
    """A caller's share is the larger for every stack that perf could not follow."""
    same_report(ours, theirs, most=math.inf)
    return assert_at_least("branches", *(text_of(path).count("%--") for path in (ours, theirs)), 0.5)


def same_script(*paths):
    """Every sample's first line from its time on, and at least about as many frames and names."""
    def digest(path):
        samples = heads = frames = named = 0
        with open(path, "rb") as lines:
            for line in lines:
                if line.startswith(b"\t"):
                    frames += 1
                    named += b" [unknown] " not in line
                elif line.strip():
                    samples += 1
                    heads += zlib.crc32(b" ".join(re.sub(rb"^.*?(?= \d+\.\d+: )", b"", line).split()))
        return samples, heads, frames, named

    ours, theirs = map(digest, paths)
    assert_near("samples", ours[0], theirs[0], 1, 1)
    assert_same("samples' first lines", ours[1], theirs[1])
    if theirs[2]:
        assert_at_least("named frames", ours[3], theirs[3], 0.9)
        return assert_at_least("frames", ours[2], theirs[2], 0.9)


def firefox_totals(path):
    samples = frames = 0
    for thread in json.loads(path.read_bytes())["threads"]:
        depths = []
        for prefix in thread["stackTable"]["prefix"]:
            depths.append(1 if prefix is None else depths[prefix] + 1)
        stacks = [stack for stack in thread["samples"]["stack"] if stack is not None]
        samples += len(stacks)
        frames += sum(depths[stack] for stack in stacks)
    return samples, frames


def protobuf_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def protobuf_fields(data):
    """Yields (number, an integer or bytes). pprof has no other wire types."""
    at = 0
    while at < len(data):
        key, at = protobuf_varint(data, at)
        value, at = protobuf_varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        yield key >> 3, value


def pprof_totals(path):
    sample_field, locations_field, values_field = 2, 1, 2
    samples = frames = 0
    for number, sample in protobuf_fields(gzip.decompress(path.read_bytes())):
        if number == sample_field:
            fields = dict(protobuf_fields(sample))
            count = protobuf_varint(fields[values_field], 0)[0]
            samples += count
            frames += count * sum(byte < 0x80 for byte in fields[locations_field])
    return samples, frames


def folded_totals(path):
    """The weights are periods, which are all the same with a clock."""
    stacks = [(line.count(";"), int(line.rpartition(" ")[2])) for line in text_of(path).splitlines()]
    period = min(weight for _, weight in stacks)
    return sum(weight for _, weight in stacks) // period, sum(depth * weight for depth, weight in stacks) // period


def svg_totals(path):
    return int(re.search(r"<title>all \((\d+) samples", text_of(path))[1]), None


def page_totals(path):
    data = zlib.decompress(base64.b64decode(re.search(r'<script id="profile"[^>]*>([^<]*)', text_of(path))[1]))
    return int(re.search(rb"samples +(\d+)", data)[1]), None


def same_samples_as_samply(form):
    """sonde's stacks are the deeper, since samply's import adds no inlined frames."""
    totals = {"firefox": firefox_totals, "pprof": pprof_totals, "folded": folded_totals, "svg": svg_totals,
              "html": page_totals}[form]

    def check(ours, theirs):
        (samples, frames), (their_samples, their_frames) = totals(ours), firefox_totals(theirs)
        assert_near("samples", samples, their_samples, 0.999, 1.01)
        if frames is not None:
            return assert_at_least("frames", frames, their_frames, 0.9)
    return check


same_hot_instructions = same_matches("instructions with samples", r"^ +((?!0\.00)\d+\.\d\d) +: +([0-9a-f]+):", 0.95)
