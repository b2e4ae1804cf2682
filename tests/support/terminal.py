"""A shell in a tmux server of its own, to run a command as a person would."""
import os
import re
import shlex
import subprocess
import tempfile
import time

REVERSE = re.compile(r"\x1b\[(\d+;)*7m")


class Terminal:
    def __init__(self, columns=120, rows=30):
        # A socket's path is limited to about 100 bytes, which a test's folder may exceed.
        self._folder = tempfile.TemporaryDirectory(prefix="sonde-tmux-")
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "env", "PS1=$ ", "sh")
        self.tmux("set-option", "-g", "escape-time", "0")
        self.wait("$")

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/socket", *map(str, args)]
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True,
                              env=environment).stdout

    def close(self):
        self.tmux("kill-server")
        self._folder.cleanup()

    def start(self, *command, before="", after=""):
        """Runs a command between pieces of shell text. When it ends, its status is shown."""
        script = f"{self._folder.name}/script"
        with open(script, "w") as file:
            file.write(f"trap : INT; stty -g >{script}.before; printf '\\033[H\\033[2J'\n"
                       f"{before} {shlex.join(map(str, command))} {after}\n"
                       f"status=$?; stty -g | cmp -s {script}.before - || echo CHANGED MODES; echo status=$status.\n")
        self.tmux("send-keys", "-R")
        self.press(f"sh {script}", "Enter")

    def press(self, *keys):
        """tmux's names of keys, or any other text."""
        self.tmux("send-keys", "--", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def wait(self, *present, without=(), until=lambda screen: True, styled=False, timeout=120):
        """Returns the screen once it shows all of `present` and none of `without`."""
        deadline = time.monotonic() + timeout
        matched = None
        while True:
            screen = self.screen(styled)
            if all(text in screen for text in present) and not any(text in screen for text in without) \
                    and until(screen):
                # A screen is drawn in several writes, so it must stand still before it is believed.
                if screen == matched:
                    return screen
                matched = screen
            ended = "status=" in screen and "status=" not in present
            assert time.monotonic() < deadline and not ended, f"waited for {present}, not {without}:\n{screen}"
            time.sleep(0.02)

    def selected(self, text):
        """Waits until the line in reverse video holds the text, and returns that line."""
        def line(screen):
            return next((line for line in screen.splitlines() if REVERSE.search(line) and text in line), None)
        return line(self.wait(until=line, styled=True))

    def finish(self, status=0):
        """Waits for the command's end, checks that it left the terminal as it found it, and returns the screen."""
        screen = self.wait("status=", until=lambda screen: "." in screen.rpartition("status=")[2])
        assert f"status={status}." in screen and "CHANGED MODES" not in screen, screen
        assert (self.state("alternate_on"), self.state("cursor_flag")) == ("0", "1")
        return screen
