"""The web page, in headless browsers."""
import re

import pytest

from support.page import boxes, calls, choose, functions, labels, lines, made_up, misfits, place_of, redness, share
from support.perfdata import Event
from support.report import KernelProfile
from support.views import HOSTILE_NAMES, in_both_browsers, line_number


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


@in_both_browsers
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
    assert "early" in labels(page)

    page.search("/^(LATE|recurse|aside)$/")
    assert share(page.text("#matches").split()[0]) == pytest.approx(100 * (totals["late"] + totals["aside"]), abs=0.02)
    assert set(functions(page)) == {"late", "recurse", "aside"}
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


@in_both_browsers
def test_a_selection_narrows_the_other_views(page):
    whole = page.text("#summary")
    names = [cells[0] for cells in page.cells(".track button")]
    assert names == ["All threads", "views", "worker"]
    page.click(".track:nth-child(3) button")
    assert functions(page)["aside"][1] > 95 and "main" not in functions(page)
    assert "main" not in labels(page)
    page.click(".track:nth-child(2) button", control=True)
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


@in_both_browsers
def test_lines_and_instructions(page, sonde, run, views_program, views_recording):
    choose(page, "churn")
    own, _ = lines(page)
    hot = line_number("the hot line")
    assert "the hot line" in own[hot][2] and own[hot][0] + own[hot - 1][0] > 90
    page.click("button.inlined[title*=scramble]")
    assert page.text("#chosen") == "scramble" and "the inlined line </script>" in page.text("#detail-body")
    page.press("Escape")
    assert page.text("#chosen") == "churn"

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
    assert line_number("the hot line") in lines(browser)[0]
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
    assert first not in labels(page)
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


@in_both_browsers
def test_hostile_names_stay_text(browser, export, hostile_recording):
    path = export(hostile_recording, "--source")
    assert b"<img" not in path.read_bytes()
    browser.open(path)
    names = list(functions(browser))
    assert HOSTILE_NAMES["early"].replace(b"=", b":").decode() in names
    assert "\x1b]0;owned\x07\x1b[2J\\xff'\"&amp;`${x}`%s%n" in names
    assert browser.text("#title") == "<b>&'views"
    assert '<i>"\x1b[2J\\xff幅' in [cells[0] for cells in browser.cells(".track button")]
    for index in range(min(len(names), 12)):
        browser.js(f"page.choose(page.functions.items[{index}])")
        browser.press("1", "2", "3")
    browser.mouse("Moved", *browser.point("#flame"))
    browser.press("h")
    assert browser.js("document.querySelectorAll('img, i, body > b, h1 *').length") == 0
    assert browser.js("document.scripts.length") == 3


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


@in_both_browsers
def test_a_file_that_was_cut_short_says_so(browser, export, views_recording):
    path = export(views_recording)
    whole = path.read_bytes()
    for size in (whole.index(b"<style>") + 99, whole.index(b"octet-stream") + 99, len(whole) - 99):
        path.write_bytes(whole[:size])
        browser.open(path)
        assert "cut short" in browser.js("document.body.innerText")


def test_a_function_that_only_calls_has_the_cost_of_each_call(page):
    totals = {name: total for name, (_, total) in functions(page).items()}
    choose(page, "main")
    own, called = lines(page)
    for name in ("early", "late"):
        line = line_number(f"        {name}();")
        assert f"{name}();" in own[line][2]
        assert called[line, name] == pytest.approx(100 * totals[name] / totals["main"], abs=0.03)
    choose(page, "recurse")
    own, called = lines(page)
    assert 97 < own[line_number("recurse(depth - 1")][1] <= 100  # once, though it is three deep
    page.js("document.querySelector('tr.call').click()")
    assert page.js("byId('leave').hidden") is False


def test_a_selection_stays_and_says_when_it_is_empty(page):
    def shares():
        return {cells[0]: share(cells[2]) for cells in page.cells(".track button")}

    assert shares()["worker"] > 10
    page.drag(page.point("#axis", 0.001), page.point("#axis", 0.999 * first_share(page, "late")))
    assert shares() == {"All threads": 100, "views": 100, "worker": 0}
    page.click(".track:nth-child(3) button")
    assert "selection is empty" in page.js("byId('graph').innerText")
    address = page.address()
    x, y = page.point(".plot")
    page.click((x, y), button="right")
    page.swipe((x, y), (x + 5, y + 90))
    page.press("e")
    assert "page-faults" in page.address()
    page.press("e")
    assert page.address() == address
    page.press("Escape")
    assert "empty" not in page.js("byId('graph').innerText") and " from " in page.text("#summary")


@pytest.fixture
def show(browser, sonde, tmp_path):
    def show(weights):
        sonde("export", "-o", "page.html", *made_up(tmp_path / "made.data", weights))
        browser.open("page.html")
        return browser
    return show


@in_both_browsers
def test_no_search_freezes_the_page(show):
    page = show({"main " + "long_name" * 9: 1, "main finder": 2, "main finder helper": 1})
    page.search("/(/")
    assert page.text("#matches").startswith("Invalid expression") and len(functions(page)) == 4
    page.press("/", *r"/(\w+:*)+find/", "Enter")
    assert page.text("#matches") == "Searching…"
    page.until("!page.finder.isBusy")
    assert "too long" in page.text("#matches")
    page.search("/^find(?=er)/")
    assert page.text("#matches") == "75.00% total, 50.00% self"
    page.search("nothing")
    assert page.text("#matches") == "No match"
    page.search("finder|helper")
    assert "For an expression" in page.text("#matches")
    page.search("/HELPER/i")
    assert page.text("#matches") == "25.00% total, 25.00% self"


def test_a_search_lights_its_part_of_the_small_functions(show):
    page = show({"main big": 3000, **{f"main {'ab'[number < 500]}_{number}": 1 for number in range(2000)}})
    page.search("b_")
    assert redness(page, "2,000 of kernel", 0.22) > 50 > redness(page, "2,000 of kernel", 0.28)


def test_a_focus_without_samples_says_so(page):
    choose(page, "late")
    page.press("f")
    page.click(".track:nth-child(3) button")
    assert "focused function has no samples" in page.js("byId('graph').innerText")
    page.press("Escape")
    assert "no samples" not in page.js("byId('graph').innerText")


@in_both_browsers
def test_small_functions_add_up_and_are_found_at_any_rank(show):
    page = show({"main big": 3000, **{f"main f{number}": 1 + (number < 1000) for number in range(2000)}})
    page.press("i")
    assert [box[1:] for box in boxes(page) if box[0] == 1] == [["big", 0.5], ["2,000 small functions", 0.5]]
    page.click(place_of(page, "2,000 of kernel"))
    page.reload()
    assert sum(width for row, _, width in boxes(page) if row == 3) == pytest.approx(1) and "big" not in labels(page)
    page.js("page.choose(page.profile.names.indexOf('f1999'))")
    page.settle()
    x, y = page.point("#function-rows .current")
    assert "f1999" in page.js(f"document.elementFromPoint({x}, {y}).parentElement.textContent")
    assert len(functions(page)) < 200


def test_folds_spare_the_hottest_and_open_singly(show):
    page = show({"main a a1 a2 a3 a4 hot h1 h2 h3 h4": 500, "main b b1 b2 b3 b4": 400, "main c hot": 600})
    folds = [name for name in labels(page) if " frames: " in name]
    assert folds == ["4 frames: a1 › a2 › a3 › a4", "3 frames: b1 › b2 › b3", "3 frames: h1 › h2 › h3"]
    page.click(place_of(page, folds[0]))
    page.reload()
    assert [name for name in labels(page) if " frames: " in name] == folds[1:] and "a3" in labels(page)
    page.click(place_of(page, "h4"))
    assert "hot" in labels(page)


def test_long_names_are_shortened_and_stay_distinct(show):
    common = "llvm::DenseMapBase<" + "llvm::Wrapper<llvm::Thing>," * 9
    page = show({f"main {common}llvm::{key}>::LookupBucketFor": 1 for key in ("Value", "Type", "Block")})
    shown = [name for name in functions(page) if name != "main"]
    assert sorted(shown) == [f"llvm::DenseMapBase::LookupBucketFor‹{key}›" for key in ("Block", "Type", "Value")]
    page = show({f"main llvm::{name}{'Long' * 20}::run": 2 for name in "AB"} | {f"main {'x' * 99}{n}": 1 for n in "12"})
    assert len(functions(page)) == 5 and max(map(len, functions(page))) < 70


def test_a_name_keeps_what_fits(show):
    wrapped = "ns::Wrap<" + "ns::Thing," * 9 + "int>::call"
    page = show({f"main a {wrapped}1 {wrapped}2 {wrapped}3 last": 1})
    assert "ns::Wrap::call1 › ns::Wrap::call2 › ns::Wrap::call3" in "".join(labels(page))
    fill = "fill<std::basic_string<char, std::char_traits<char> >, double>"
    for name, room, short in (
            (fill, 50, "fill<basic_string<char, char_traits>, double>"), (fill, 30, "fill<basic_string, double>"),
            (fill, 20, "fill"), ("llvm::ModuleToFunctionPassAdaptor::run", 20, "ModuleToFuncti…::run"),
            ("libLLVM-14.so.1+0x101a230", 18, "libLLVM…+0x101a230"), ("libLLVM-14.so.1+0x101a230", 10, "+0x101a230"),
            ("std::operator<< <std::char_traits<char> >", 16, "std::operator<< "),
            ("std::unique_ptr<Thing, Deleter>::operator->", 22, "unique_ptr::operator->"),
            ("main::{lambda(std::string)#1}::run", 28, "{lambda(std::string)#1}::run"),
            ("<alloc::Vec<T, A> as core::Drop>::drop", 32, "<alloc::Vec as core::Drop>::drop"),
            ("core::drop_in_place::<alloc::Vec<u8>>", 19, "core::drop_in_place"),
            ("outer.<locals>.inner (/srv/app/views.py)", 32, "outer.<locals>.inner (views.py)")):
        assert page.js(f"shorten({name!r}, {room})") == short


def test_the_name_of_the_file_stays_above_its_lines(browser, export, views_recording):
    browser.open(export(views_recording, "--source"), size=(1400, 520))
    choose(browser, "churn")
    browser.js("byId('detail-body').scrollTop = 80")
    assert browser.js("byId('detail-body').scrollTop") > 50
    x, y = browser.point("#detail caption")
    assert browser.js(f"document.elementFromPoint({x}, {y}).tagName") == "CAPTION"


@in_both_browsers
def test_everything_fits_a_phone(browser, export, views_recording):
    browser.open(export(views_recording, "--source"), size=(390, 800))
    browser.search("churn")
    browser.press("f", "ArrowDown", "Enter")
    for key in "132?":
        browser.press(key)
        assert misfits(browser) == []
    assert browser.js("[...document.querySelectorAll('.lines td')].every((td) => td.scrollWidth <= td.clientWidth)")
    assert browser.js("document.documentElement.scrollWidth") <= 390
    assert str(browser.js("page.profile.threads[0].tid")) in browser.js("byId('tracks').innerText")


@in_both_browsers
def test_a_comparison_is_coloured_by_mean_cost(browser, sonde, tmp_path):
    def run(name, grew, shrank, last):
        profile = KernelProfile(["main", "grew", "same", "shrank", "gone", "fresh"], Event())
        for function, count in {"grew": grew, "same": 300, "shrank": shrank, last: 100}.items():
            for _ in range(count):
                profile.add("app", ["main", function], period=10)
                profile.add("other", "main same", period=10)
        return profile.write(tmp_path / name)

    *_, symbols = run("a1", 200, 400, "gone")
    run("a2", 200, 400, "gone")
    run("b", 900, 200, "fresh")
    sonde("diff", "--kallsyms", symbols, "--comms", "app", "--html", "diff.html", "a1", "a2", "vs", "b")
    browser.open("diff.html")
    rows = {name: change for change, _, _, name, _ in browser.cells("#function-rows tr")}
    assert rows == {"grew": "+70.00%", "shrank": "−20.00%", "fresh": "+10.00%", "gone": "−10.00%", "same": "",
                    "main": ""}
    assert list(rows)[:2] == ["grew", "shrank"] and "+50.00%" in browser.text("#summary")
    assert "Mean cost" in browser.text("#legend")

    assert redness(browser, "grew") > 50 and redness(browser, "shrank") < -50
    assert redness(browser, "same") == 0  # though its share fell
    browser.resize(390, 800)
    assert misfits(browser) == []
    assert "a1" in sonde.fails("diff", "--html", "a1", "a1", "b")


def test_a_change_within_noise_is_grey(browser, sonde, tmp_path):
    for name, counts in {"a": {"grew": 40, "rare": 1}, "b": {"grew": 120, "rare": 4, "once": 2}}.items():
        profile = KernelProfile(["main", "grew", "rare", "once"], Event(period=1000))
        for function, count in counts.items():
            for _ in range(count):
                profile.add("app", ["main", function], period=1000)
        names = profile.write(tmp_path / name)[2:]
    sonde("diff", *names, "--html", "diff.html", "a", "b")
    browser.open("diff.html")
    assert redness(browser, "grew") > 50 and redness(browser, "rare") == redness(browser, "once") == 0


def looks(page):
    page.address()
    return (labels(page), list(functions(page)), page.text("#summary"), page.text("#detail"), page.text("#matches"),
            page.js("[page.searchBox.value, page.eventPicker.value]"))


@in_both_browsers
def test_the_address_holds_each_step(page, tmp_path):
    seen = [looks(page)]
    for step in (lambda: page.click(".track:nth-child(2) button"), lambda: page.click(place_of(page, "late")),
                 lambda: page.press("3"), lambda: page.search("/churn|touch/"),
                 lambda: page.drag(page.point("#axis", 0.1), page.point("#axis", 0.99)),
                 lambda: page.press("e"), lambda: page.press("i")):
        step()
        assert looks(page) not in seen
        seen.append(looks(page))
    link = page.address()
    for earlier in seen[-2::-1]:
        page.go(-1)
        assert looks(page) == earlier
    page.go(5)
    assert looks(page) == seen[5]
    page.reload()
    assert looks(page) == seen[5]
    page.open(tmp_path / "page.html", address=link)
    assert looks(page) == seen[-1]


@in_both_browsers
def test_escape_undoes_one_step(page):
    seen = []
    for step in (lambda: page.click(place_of(page, "main")), lambda: page.search("r"),
                 lambda: page.click(place_of(page, "late")), lambda: page.click(".track:nth-child(2) button")):
        seen.append(looks(page))
        step()
    page.reload()
    for earlier in seen[::-1] + seen[:1]:
        page.press("Escape")
        assert looks(page) == earlier


def test_any_address_opens(page, tmp_path):
    plain = looks(page)
    for value in ("x", "-1", "9-1.__._9_9_", "%ff%00<b>"):
        keys = "frames event threads function via tab sort focus zoom open group wait".split()
        page.open(tmp_path / "page.html", address="#" + "&".join(f"{key}={value}" for key in keys))
        assert looks(page) == plain
        page.open(tmp_path / "page.html", address=f"#time={value}")
        page.press("Escape")
        assert page.text("#summary") == plain[2]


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
