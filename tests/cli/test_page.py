"""The web page, in headless Chromium."""
import re

import pytest

from support.browser import CONTROL
from support.views import HOSTILE_NAMES, line_number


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


def place_of(page, name):
    return page.js(f"""(() => {{
        const box = page.flame.rows.flat().find((box) => page.flame.label(box) === {name!r});
        const {{x, y}} = page.flame.canvas.getBoundingClientRect();
        return [x + box.x + box.width / 2, y + (box.row + 0.5) * ROW_HEIGHT - page.flame.element.scrollTop];
    }})()""")


def choose(page, name):
    page.press("/", *f"/^{name}$/", "Enter")
    assert page.text("#chosen") == name


def calls(page, direction):
    return {name.removesuffix("inlined"): share(cost) for cost, name, _ in page.cells(f"table.{direction} tr")}


def reported(sonde, recording, *options):
    """{name: (self, total)} for each event, from the text report."""
    text = sonde("report", "--stdio", "-i", recording, "-g", "none", "--sort", "sym", *options).stdout
    return [{name.removesuffix(" (inlined)"): (float(own), float(total))
             for total, own, name in re.findall(r"^ +([\d.]+)% +([\d.]+)% +\[.\] (.*?) *$", section, re.MULTILINE)}
            for section in text.split("# Samples:")[1:]]


def test_each_event_has_the_shares_of_the_report(page, sonde, views_recording):
    for event, expected in zip(["cpu-clock", "page-faults"], reported(sonde, views_recording), strict=True):
        assert event in page.js("page.eventPicker.value")
        shown = functions(page)
        for name in ["churn", "main", "recurse", "aside", "early"] if event == "cpu-clock" else ["touch_pages", "main"]:
            assert shown[name] == pytest.approx(expected[name], abs=0.011), name
        page.press("e")
    assert 30 < functions(page)["recurse"][1] < 50  # once for each sample, though it is four deep


def test_zoom_search_invert_and_focus(page):
    totals = {name: total / 100 for name, (_, total) in functions(page).items()}
    page.press("c")
    widths = {name: width for _, name, width in boxes(page)}
    for name in ("early", "late", "aside"):
        assert widths[name] == pytest.approx(totals[name], abs=0.001)

    before = page.screenshot()
    page.click(place_of(page, "late"))
    widths = {name: width for _, name, width in boxes(page)}
    assert widths["late"] == 1 and "early" not in widths and page.text("#chosen") == "late"
    assert page.screenshot() != before
    page.press("Escape")
    assert "early" in [name for _, name, _ in boxes(page)]

    page.press("/", *"/^(LATE|recurse|aside)$/", "Enter")
    assert share(page.text("#matches").split()[0]) == pytest.approx(100 * (totals["late"] + totals["aside"]), abs=0.02)
    assert set(functions(page)) == {"late", "recurse", "aside"}
    page.press("/", *"/(/", "Enter")
    assert page.text("#matches") == "0.00% matched"
    page.press("Escape", "i")
    inverted = boxes(page)
    assert inverted[1][:2] == [1, "churn"]
    assert {name for row, name, width in inverted if row == 2 and width > 0.1} == {"early", "recurse", "aside"}

    choose(page, "recurse")
    page.press("i", "f")
    assert [name for _, name, width in boxes(page) if width > 0.9][:5] == ["recurse"] * 4 + ["churn"]


def test_long_chains_fold(page):
    page.click(place_of(page, "late"))
    folded = [name for _, name, _ in boxes(page) if " frames: " in name]
    assert "4 frames: recurse › recurse › recurse › recurse" in folded
    page.click(place_of(page, folded[-1]))
    assert [name for _, name, width in boxes(page) if width > 0.9].count("recurse") == 4


def test_sorting_callers_and_callees(page):
    totals = functions(page)
    assert next(iter(totals)) == "churn"
    page.click("[data-sort=total]")
    order = [share(total) for _, total, _, _ in page.cells("#function-rows tr")]  # names can repeat
    assert order == sorted(order, reverse=True) and order[0] > order[-1]
    page.click("[data-sort=name]")
    ours = [name for name in functions(page) if name in ("main", "aside", "late", "churn")]
    assert ours == ["aside", "churn", "late", "main"]
    page.click("[data-sort=name]")
    assert [name for name in functions(page) if name in ours] == ours[::-1]

    choose(page, "recurse")
    page.press("1")
    total = totals["recurse"][1]
    assert calls(page, "callers") == pytest.approx({"late": total, "recurse": total}, abs=1)
    assert calls(page, "callees") == pytest.approx({"churn": total, "recurse": total}, abs=1)
    page.click("table.callers tr")
    assert set(calls(page, "callers")) in ({"main"}, {"late", "recurse"})


def test_a_selection_narrows_the_other_views(page):
    whole = page.text("#summary")
    names = [cells[0] for cells in page.cells(".track button")]
    assert names == ["All threads", "views", "worker"]
    page.click(".track:nth-child(3) button")
    assert functions(page)["aside"][1] > 95 and "main" not in functions(page)
    assert "main" not in [name for _, name, _ in boxes(page)]
    page.click(".track:nth-child(2) button", CONTROL)
    assert page.text("#summary") == whole
    page.click("#clear")

    page.drag(page.point("#axis", 0.001), page.point("#axis", 0.999 * first_share(page, "late")))
    assert functions(page)["early"][1] > 80 and functions(page).get("late", (0, 0))[1] < 3
    assert " from " in page.text("#summary")
    page.press("1")
    assert calls(page, "callers")["early"] > 80
    page.press("Escape")
    assert page.text("#summary") == whole


def first_share(page, name):
    """How far into the recording a function first runs, whatever the machine's load did to the times."""
    return page.js(f"""(() => {{
        const {{slices, names}} = page.profile, fn = names.indexOf({name!r});
        let to = 1;
        while (!new Costs(page.profile, {{...page.scope, to}}).total[fn]) to++;
        return (to - 2) / slices;
    }})()""")


def test_lines_and_instructions(page, sonde, run, views_program, views_recording):
    choose(page, "churn")
    lines = {int(number): (share(cost), text) for cost, number, text in page.cells("table.lines tr:not(.gap)")}
    hot = line_number("the hot line")
    assert "the hot line" in lines[hot][1] and lines[hot][0] + lines[hot - 1][0] > 90
    page.click("button.inlined")
    assert page.text("#chosen") == "scramble" and "the inlined line </script>" in page.text("#detail-body")
    choose(page, "churn")

    page.press("3")
    shown = {row[1]: share(row[0]) for row in page.cells("table.instructions tr")}
    listing = run("objdump", "--disassemble=churn", "--no-show-raw-insn", views_program).stdout
    assert list(shown) == re.findall(r"^ +([0-9a-f]+):", listing, re.MULTILINE)
    text = sonde("annotate", "--stdio", "-i", views_recording, "churn").stdout.split("page-faults")[0]
    expected = {address: float(cost) for cost, address in re.findall(r"^ +([\d.]+) : +([0-9a-f]+):", text, re.M)}
    assert shown == pytest.approx(expected, abs=0.011)
    assert share(page.text("#detail-body .current td")) == max(shown.values())

    page.press("Escape", "e", "2")
    choose(page, "touch_pages")
    assert "the faulting line" in page.text("#detail-body .current")


def test_export_holds_source_only_when_asked(browser, export, views_recording):
    browser.open(export(views_recording))
    browser.press("2")
    assert "--source" in browser.text("#detail-body")
    assert str(line_number("the hot line")) in [row[1] for row in browser.cells("table.lines tr")]
    held = browser.js("JSON.stringify({...page.profile, cells: null})")
    assert "views.c" in held and "the hot line" not in held


def test_the_keyboard_reaches_everything(page):
    def tab_to(name):
        for _ in range(40):
            page.press("Tab")
            if page.js(f"document.activeElement.matches({name!r})"):
                return
        pytest.fail(f"Tab does not reach {name}")

    whole = page.text("#summary")
    tab_to("#axis")
    page.press("ArrowUp", "ArrowRight")
    assert " from " in page.text("#summary")
    page.press("Escape")
    tab_to(".track:nth-child(3) button")
    page.press("Enter")
    assert "main" not in functions(page)
    page.press("Escape")
    assert page.text("#summary") == whole

    tab_to("#flame")
    for _ in range(6):
        if page.text("#chosen") not in ("early", "late"):
            page.press("ArrowDown")
    first = page.text("#chosen")
    page.press("ArrowRight")
    assert {first, page.text("#chosen")} == {"early", "late"}
    page.press("Enter")
    assert first not in [name for _, name, _ in boxes(page)]
    tab_to("#functions")
    page.press("Home", "ArrowDown")
    assert page.text("#chosen") == list(functions(page))[1]
    page.press("?")
    assert page.js("byId('help').open")


def test_themes(browser, export, views_recording):
    def brightness():
        return int(re.search(r"\d+", browser.js("getComputedStyle(document.body).backgroundColor"))[0])

    browser.open(export(views_recording), theme="dark")
    assert brightness() < 64
    browser.press("t")
    assert brightness() > 192


def test_hostile_names_stay_text(browser, export, hostile_recording):
    path = export(hostile_recording, "--source")
    assert b"onerror" not in path.read_bytes()
    browser.open(path)
    names = list(functions(browser))
    assert HOSTILE_NAMES["early"].replace(b"=", b":").decode() in names
    assert "\x1b]0;owned\x07\x1b[2J\\xff'\"&amp;`${x}`%s%n" in names
    assert browser.text("#title") == "<b>&'views"
    assert '<i>"\x1b[2J\\xff幅' in [cells[0] for cells in browser.cells(".track button")]
    for index in range(min(len(names), 12)):
        browser.js(f"page.choose(page.functions.list.items[{index}])")
        browser.press("1", "2", "3")
    browser.mouse("Moved", *browser.point("#flame"))
    browser.press("h")
    assert browser.js("document.querySelectorAll('img, i, body > b, h1 *').length") == 0
    assert browser.js("document.scripts.length") == 2


def test_the_page_tells_how_far_to_trust_it(browser, export, views_recording, tmp_path):
    browser.open(export(views_recording))
    assert "whole" in browser.text("#trust-body")
    data = views_recording.read_bytes()
    (tmp_path / "cut.data").write_bytes(data[:len(data) // 3])
    browser.open(export("cut.data"))
    assert "warning" in browser.text("#trust-button") and not browser.js("byId('alert').hidden")


def test_a_page_without_samples_works(browser, export, views_recording):
    browser.open(export(views_recording, "--comms", "nobody"))
    browser.press("i", "f", "1", "2", "3", "n", "e", "c", "/", "x", "Enter", "ArrowDown", "Enter", "Escape")
    assert browser.text("#summary").startswith("0 samples")


def test_a_damaged_page_says_so(browser, export, views_recording):
    path = export(views_recording)
    path.write_text(re.sub(r'(octet-stream">.{400}).{400}', r"\1", path.read_text()))
    browser.open(path)
    assert "cannot be shown" in browser.text("#alert")


@pytest.mark.parametrize("name", ["perf.data.callgraph-3.8", "perf.data.group_desc-4.14", "perf.data.raw-3.4",
                                  "perf.data.piped.no_attr_ids-4.14", "perf.data.systemwide.0-3.4"])
def test_other_peoples_recordings(browser, export, sonde, corpus, name):
    path = corpus / "perf_data_converter" / name
    browser.open(export(path))
    shown = 0
    for _ in range(browser.js("page.profile.events.length")):
        shown += int(browser.text("#summary").split()[0].replace(",", ""))
        browser.press("i", "3", "e")
    assert shown == sonde.json("report", "--health", "--json", "-i", path)["samples"] > 0
