"""Drives headless Chromium through its DevTools pipe."""
import json
import os
import select
import shutil
import subprocess

from support.browser import PATIENCE, Browser

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
CONTROL = 2


class Chromium(Browser):
    def __init__(self):
        super().__init__()
        flags = [*FLAGS, f"--user-data-dir={self._folder.name}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", shutil.which("chromium"), *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._pending, self._session = b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def _quit(self):
        self._process.stdin.close()
        self._process.stdout.close()

    def _receive(self):
        while b"\0" not in self._pending:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "the browser does not answer"
            data = self._process.stdout.read(1 << 20)
            assert data, "the browser has ended"
            self._pending += data
        text, _, self._pending = self._pending.partition(b"\0")
        message = json.loads(text)
        if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"):
            self.problems.append(message["params"])
        elif message.get("method") == "Network.requestWillBeSent":
            self._note_request(message["params"]["request"]["url"])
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

    def _navigate(self, url):
        self.call("Page.navigate", url=url)

    def _prefer(self, theme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def _capture(self):
        return self.call("Page.captureScreenshot")["data"]

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                      **text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def mouse(self, action, x, y, control=False, button="left"):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, button=button, clickCount=1,
                  modifiers=CONTROL if control else 0)

    def swipe(self, start, end):
        steps = [{"x": start[0] + (end[0] - start[0]) * i / 4, "y": start[1] + (end[1] - start[1]) * i / 4}
                 for i in range(5)]
        for index, point in enumerate(steps):
            self.call("Input.dispatchTouchEvent", type="touchMove" if index else "touchStart", touchPoints=[point])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()
