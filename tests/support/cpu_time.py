"""Reading the shares and the gaps of a recording."""
from collections import Counter


def shares(sonde, *args):
    """The self share of each symbol of the first event, in percent."""
    report = sonde.json("report", "--json", "-q", "--no-children", "--sort", "symbol", *args)
    found = Counter()
    for row in report["events"][0]["rows"]:
        found[row["symbol"]] += row["self_percent"]
    return found


def gaps(sonde, *args):
    return {name: share for name, share in shares(sonde, *args).items() if name.startswith("[not sampled")}
