"""What is expected of perf's own shell tests, which scripts/check-perf-tests runs."""
from support import TOP


def expected_outcomes():
    rows = (line.partition("#")[0].split() for line in (TOP / "tests/guest/perf_tests.txt").read_text().splitlines())
    return dict(filter(None, rows))
