"""Drives headless Chromium through its DevTools pipe."""
import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
CONTROL = 2


class Browser:
    """One tab. `problems` collects the page's exceptions, log entries and dialogs, and `requests` what it loaded."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self._folder.name}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", shutil.which("chromium"), *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._pending, self._serial, self._session, self._loaded = b"", 0, {}, False
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()
        self._folder.cleanup()

    def _receive(self):
        while b"\0" not in self._pending:
            assert select.select([self._process.stdout], [], [], 180)[0], "the browser does not answer"
            data = self._process.stdout.read(1 << 20)
            assert data, "the browser has ended"
            self._pending += data
        text, _, self._pending = self._pending.partition(b"\0")
        message = json.loads(text)
        if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"):
            self.problems.append(message["params"])
        elif message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif message.get("method") == "Page.loadEventFired":
            self._loaded = bool(self.requests)
        return message

    def call(self, method, **params):
        self._serial += 1
        request = {"id": self._serial, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._serial:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def js(self, expression):
        """The value of an expression, awaited. The global `page` is the page's state."""
        result = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

    def open(self, path, theme="light", size=(1400, 860)):
        """Returns how many milliseconds the page took to load and draw."""
        self.resize(*size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
        self.problems = []
        return self.reload_by(lambda: self.call("Page.navigate", url=Path(path).resolve().as_uri()))

    def reload_by(self, action):
        """Waits for the page that the action loads."""
        self.requests, self._loaded = [], False
        action()
        while not self._loaded:
            self._receive()
        self.js("ready.then((page) => { window.page = page; }, () => {})")
        return self.settle()

    def settle(self):
        """Waits for the next painted frame, and returns the page's clock."""
        return self.js("new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))")

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                      **text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def mouse(self, action, x, y, modifiers=0):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, button="left", clickCount=1,
                  modifiers=modifiers)

    def point(self, selector, across=0.5):
        """The place that is a share of the way across an element."""
        box = self.js(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + box["height"] / 2

    def click(self, where, modifiers=0):
        """`where` is a selector or a place."""
        place = self.point(where) if isinstance(where, str) else where
        for action in ("Pressed", "Released"):
            self.mouse(action, *place, modifiers)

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
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
