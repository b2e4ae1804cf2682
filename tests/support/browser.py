"""What the tests ask of a browser, whichever it is. chromium.py and firefox.py speak the protocols."""
import base64
import json
import subprocess
import tempfile
from pathlib import Path

PATIENCE = 180  # seconds


class Browser:
    """One tab. `problems` collects the page's exceptions, log entries and dialogs, and `requests` what it loaded.

    A subclass starts `_process`, and has call(), js(), resize(), press(), mouse(), `_receive()`, which sets `_loaded`
    when a page has loaded, `_navigate()`, `_prefer()`, `_capture()` and `_quit()`.
    """

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._serial, self._loaded = 0, False
        self.problems, self.requests = [], []

    def close(self):
        self._quit()
        try:
            self._process.wait(20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._folder.cleanup()

    def _note_request(self, url):
        if not url.startswith("blob:"):  # the page's own worker
            self.requests.append(url)

    def open(self, path, theme="light", size=(1400, 860), address=""):
        """Returns how many milliseconds the page took to load and draw."""
        self._navigate("about:blank")  # or else only the address might change
        self.resize(*size)
        self._prefer(theme)
        self.problems = []
        return self.reload_by(lambda: self._navigate(Path(path).resolve().as_uri() + address))

    def reload_by(self, action):
        """Waits for the page that the action loads."""
        self.requests, self._loaded = [], False
        action()
        while not self._loaded:
            self._receive()
        self.js("typeof ready !== 'undefined' && ready.then((page) => { window.page = page; }, () => {})")
        return self.settle()

    def reload(self):
        self.address()
        self.reload_by(lambda: self.js("void setTimeout(() => location.reload())"))

    def until(self, condition):
        self.js(f"new Promise(function poll(done) {{ ({condition}) ? done() : setTimeout(poll, 10, done); }})")

    def address(self):
        """The part from the #, once the page has brought it up to date."""
        self.until("!page.finder.isBusy && !page.address.amendTimer")
        return self.js("location.hash")

    def go(self, steps):
        """Back or Forward, within one page."""
        self.address()
        self.js("new Promise((done) => { addEventListener('popstate', () => done(), {once: true});"
                f" history.go({steps}); }})")
        self.address()

    def search(self, text):
        self.press("/", *text, "Enter")
        self.until("!page.finder.isBusy")

    def settle(self):
        """Waits for the next painted frame, and returns the page's clock."""
        return self.js("new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))")

    def point(self, selector, across=0.5):
        """The place that is a share of the way across an element."""
        box = self.js(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + box["height"] / 2

    def click(self, where, control=False, button="left"):
        """`where` is a selector or a place."""
        place = self.point(where) if isinstance(where, str) else where
        for action in ("Pressed", "Released"):
            self.mouse(action, *place, control, button)

    def drag(self, start, end):
        for action, place in (("Pressed", start), ("Moved", end), ("Released", end)):
            self.mouse(action, *place)

    def text(self, selector):
        return self.js(f"document.querySelector({json.dumps(selector)}).textContent")

    def cells(self, selector):
        """The text of each child of each element that matches."""
        return self.js(f"[...document.querySelectorAll({json.dumps(selector)})]"
                       ".map((row) => [...row.children].map((cell) => cell.textContent))")

    def screenshot(self):
        self.settle()
        return base64.b64decode(self._capture())
