"""Runs a program for a test, and fails the test if the program crashes, hangs or ends with the wrong status."""
import contextlib
import copy
import json
import os
import re
import shlex
import signal
import subprocess

import pytest

TIMEOUT = 180
SANITIZER_REPORT = re.compile(rb"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGILL, -signal.SIGFPE}
LIVE_COMMANDS = {"record", "profile", "stat", "top", "trace", "--target-only"}
seen = set()  # in the current test: "live" and "fault"; see chance.py


def decode(data):
    return data.decode(errors="surrogateescape")


class Tool:
    """A program to run: `sonde("report", "-i", path).stdout`. With no path, the first argument is the program."""

    def __init__(self, path=None, started=None, uid=None):
        self.path = path
        self.uid = uid
        self._started = started

    def __call__(self, *args, status=0, text=True, input=None, timeout=TIMEOUT, **options):
        """Runs to the end. `status` is the expected one, or None for any. `env` adds to the environment."""
        __tracebackhide__ = True
        command = self._command(args)
        if isinstance(input, str):
            input = input.encode(errors="surrogateescape")
        result = self._run(command, input, timeout, options)
        errors = result.stderr or b""
        unexpected = result.returncode != status and (status is not None or result.returncode in CRASHES)
        if result.returncode in CRASHES and unexpected or SANITIZER_REPORT.search(errors):
            seen.add("fault")
        if unexpected or SANITIZER_REPORT.search(errors):
            pytest.fail(f"{shlex.join(command)}\nended with status {result.returncode}\n{decode(errors)[-8000:]}")
        result.stderr = decode(errors)
        if text and result.stdout is not None:
            result.stdout = decode(result.stdout)
        return result

    def fails(self, *args, **options):
        """Runs a command that must be refused with a message, and returns the message."""
        __tracebackhide__ = True
        result = self(*args, status=None, **options)
        assert result.returncode > 0, f"status {result.returncode}, expected a refusal\n{result.stderr}"
        assert result.stderr.strip(), "refused without a message"
        return result.stderr

    def json(self, *args, **options):
        return json.loads(self(*args, **options).stdout)

    def start(self, *args, **options):
        """Returns a Popen with text pipes. Its process group is ended after the test."""
        if options.setdefault("text", True):
            options.setdefault("errors", "surrogateescape")
        options.setdefault("stdin", subprocess.PIPE)
        process = self._popen(self._command(args), options)
        self._started.append(process)
        seen.add("live")
        return process

    def other(self, path):
        """Another program, run in the same way: as the same user, or in the same guest."""
        tool = copy.copy(self)
        tool.path = path
        return tool

    def _command(self, args):
        if LIVE_COMMANDS.intersection(map(str, args)):
            seen.add("live")
        return [os.fsdecode(arg) if isinstance(arg, (bytes, os.PathLike)) else str(arg)
                for arg in ([self.path] if self.path else []) + list(args)]

    def _popen(self, command, options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True, **options}
        options["env"] = {**os.environ, **{name: str(value) for name, value in options.get("env", {}).items()}}
        if self.uid not in (None, os.geteuid()):
            options.update(user=self.uid, group=self.uid, extra_groups=[])
        return subprocess.Popen(command, **options)

    def _run(self, command, input, timeout, options):
        process = self._popen(command, {"stdin": subprocess.DEVNULL if input is None else subprocess.PIPE, **options})
        try:
            output, errors = process.communicate(input, timeout)
        except BaseException:
            end(process)
            raise
        return subprocess.CompletedProcess(command, process.returncode, output, errors)


def end(process):
    """Ends a process and its group, first giving it the chance to remove its probes."""
    if process.poll() is None:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            with contextlib.suppress(OSError):
                pipe.close()
