"""Fixtures for the tests of the web page, and ways to read it."""
import pytest

from support.perfdata import Event
from support.report import KernelProfile


@pytest.fixture
def export(sonde, tmp_path):
    def export(recording, *options):
        sonde("export", "--format", "html", "-i", recording, "-o", "page.html", *options)
        return tmp_path / "page.html"
    return export


@pytest.fixture
def page(browser, export, views_recording):
    browser.open(export(views_recording, "--source"))
    return browser


def share(text):
    return float(text.rstrip("%") or 0)


def functions(page):
    """{name: (self, total)}, in the table's order."""
    return {name.removesuffix("inlined"): (share(own), share(total))
            for own, total, name, _ in page.cells("#function-rows tr")}


def boxes(page):
    """The flame graph as laid out: (row, label, share of the width)."""
    return page.js("page.flame.rows.flat().map((box) => "
                   "[box.row, page.flame.label(box), box.width / page.flame.rows[0][0].width])")


def place_of(page, name, across=0.5):
    return page.js(f"""(() => {{
        const box = page.flame.rows.flat().find((box) => page.flame.label(box) === {name!r});
        const {{x, y}} = page.flame.canvas.getBoundingClientRect();
        return [x + box.x + box.width * {across}, y + (box.row + 0.5) * ROW_HEIGHT - page.flame.element.scrollTop];
    }})()""")


def redness(page, name, across=0.5):
    """How much more red than blue a box is, above its text."""
    x, y = place_of(page, name, across)
    red, _, blue, _ = page.js(f"""(() => {{
        const {{x, y}} = page.flame.canvas.getBoundingClientRect(), copy = make('canvas', '').getContext('2d');
        copy.drawImage(page.flame.canvas, Math.round(x - {x}), Math.round(y - {y}) + 6);
        return [...copy.getImageData(0, 0, 1, 1).data];
    }})()""")
    return red - blue


def choose(page, name):
    page.search(f'"{name}"')
    assert page.text("#chosen") == name


def calls(page, direction):
    return {name.removesuffix("inlined"): share(cost) for cost, name, _ in page.cells(f"table.{direction} tr")}


def labels(page):
    return [name for _, name, _ in boxes(page)]


def lines(page):
    """({line: (self, total, text)}, {(line, callee): total})"""
    own, called = {}, {}
    for cost, total, place, text in page.cells("#detail table.lines tr:not(.gap, .heading)"):
        if place == "↳":
            called[list(own)[-1], text] = share(total)
        else:
            own[int(place)] = share(cost), share(total), text
    return own, called


def made_up(path, weights):
    """Writes a recording of {"outer ... inner": weight}, and returns the arguments that read it."""
    stacks = {tuple(stack.split()): weight for stack, weight in weights.items()}
    profile = KernelProfile(dict.fromkeys(name for stack in stacks for name in stack), Event())
    for stack, weight in stacks.items():
        profile.add("app", stack, period=weight)
    return profile.write(path)


def misfits(page):
    """The controls and cells that are shown, but too narrow to use or off the screen."""
    page.settle()
    return page.js("""[...document.querySelectorAll('h1, h2, #summary, #legend, button, input, select, canvas, '
        + 'output, td:not(:empty), th')].filter((element) => {
            const {left, right, width} = element.getBoundingClientRect();
            return element.getClientRects().length && (width < 12 || left < 0 || right > innerWidth);
        }).map((element) => element.outerHTML.slice(0, 80))""")
