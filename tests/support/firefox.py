"""Drives headless Firefox through WebDriver BiDi, on the loopback address."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import websocket

from support import wait_for
from support.browser import PATIENCE, Browser

# It looks up no name, reports nothing, updates nothing, and starts few processes.
PREFERENCES = {
    "network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False, "toolkit.telemetry.unified": False,
    "datareporting.policy.dataSubmissionEnabled": False, "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False, "app.normandy.enabled": False, "app.update.auto": False,
    "app.update.disabledForTesting": True, "extensions.update.enabled": False, "media.gmp-manager.updateEnabled": False,
    "extensions.systemAddon.update.enabled": False, "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False, "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False,
    "security.sandbox.warn_unprivileged_namespaces": False,
}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Control": "\ue009", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011",
        "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


class Firefox(Browser):
    def __init__(self):
        super().__init__()
        folder = Path(self._folder.name)
        (folder / "user.js").write_text("".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
                                                for name, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            [shutil.which("firefox-esr"), "--headless", "--no-remote", "--profile", folder,
             "--remote-debugging-port", "0", "about:blank"],
            env={"PATH": os.environ["PATH"], "HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self._connect(folder / "WebDriverBiDiServer.json")
        except BaseException:
            self._process.kill()
            raise

    def _connect(self, announcement):
        wait_for(lambda: announcement.exists() and announcement.read_text().rstrip().endswith("}"), timeout=PATIENCE)
        port = json.loads(announcement.read_text())["ws_port"]
        self._socket = websocket.create_connection(f"ws://127.0.0.1:{port}/session", timeout=PATIENCE,
                                                   suppress_origin=True, http_no_proxy=["127.0.0.1"])
        self.call("session.new", capabilities={})
        self._tab = self.call("browsingContext.create", type="tab")
        self.call("session.subscribe", contexts=[self._tab["context"]], events=[
            "log.entryAdded", "network.beforeRequestSent", "browsingContext.load", "browsingContext.userPromptOpened"])

    def _quit(self):
        self._socket.shutdown()
        self._process.terminate()

    def _receive(self):
        message = json.loads(self._socket.recv())
        if message.get("method") in ("log.entryAdded", "browsingContext.userPromptOpened"):
            self.problems.append(message["params"])
        elif message.get("method") == "network.beforeRequestSent":
            self._note_request(message["params"]["request"]["url"])
        elif message.get("method") == "browsingContext.load":
            self._loaded = message["params"]["url"].startswith("file:")
        return message

    def call(self, method, **params):
        self._serial += 1
        self._socket.send(json.dumps({"id": self._serial, "method": method, "params": params}))
        while (reply := self._receive()).get("id") != self._serial:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def js(self, expression):
        reply = self.call("script.evaluate", expression=expression, target=self._tab, awaitPromise=True,
                          serializationOptions={"maxObjectDepth": 8})
        assert reply["type"] == "success", reply
        return plain(reply["result"])

    def resize(self, width, height, scale=1):
        self.call("browsingContext.setViewport", viewport={"width": width, "height": height}, devicePixelRatio=scale,
                  **self._tab)

    def _navigate(self, url):
        self.call("browsingContext.navigate", url=url, wait="complete", **self._tab)

    def _prefer(self, theme):
        assert theme == "light", "the protocol cannot choose a theme"

    def _capture(self):
        return self.call("browsingContext.captureScreenshot", **self._tab)["data"]

    def _perform(self, device, *actions):
        self.call("input.performActions", actions=[{"type": device, "id": device, "actions": actions}], **self._tab)

    def press(self, *keys):
        self._perform("key", *({"type": action, "value": KEYS.get(key, key)}
                               for key in keys for action in ("keyDown", "keyUp")))

    def mouse(self, action, x, y, control=False, button="left"):
        if control:
            self._perform("key", {"type": "keyDown", "value": KEYS["Control"]})
        actions = [{"type": "pointerMove", "x": x, "y": y}]
        if action != "Moved":
            actions.append({"type": "pointerDown" if action == "Pressed" else "pointerUp",
                            "button": 0 if button == "left" else 2})
        self._perform("pointer", *actions)
        if control:
            self._perform("key", {"type": "keyUp", "value": KEYS["Control"]})


def plain(remote):
    """The protocol gives each value with its type."""
    if remote["type"] == "array":
        return [plain(item) for item in remote["value"]]
    if remote["type"] == "object":
        return {key: plain(item) for key, item in remote["value"]}
    return remote.get("value")
