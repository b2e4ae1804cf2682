#!/usr/bin/env python3
"""embed.py OUTPUT.c PAGE.html STYLE.css GUARD.js SCRIPT.js...

Joins the page's files, and writes the text before and after the profile as two C strings.
"""
import base64
import hashlib
import sys
from pathlib import Path


def c_string(name, text):
    numbers = [str(byte) for byte in text.encode() + b"\0"]
    lines = (",".join(numbers[start:start + 24]) for start in range(0, len(numbers), 24))
    return f"const unsigned char {name}[] = {{\n" + ",\n".join(lines) + "\n};\n"


def main(output, *inputs):
    page, style, guard, *scripts = (Path(path).read_text(encoding="utf-8") for path in inputs)
    script = "\n".join(["'use strict';", *scripts])
    # The browser runs no scripts but those with these hashes.
    hashes = " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
                      for text in (guard, script))
    for mark, text in {"@STYLE@": style, "@SCRIPT_HASHES@": hashes, "@GUARD@": guard, "@SCRIPT@": script}.items():
        page = page.replace(mark, text)
    before, after = page.split("@PROFILE@")
    Path(output).write_text(c_string("html_before_profile", before) + c_string("html_after_profile", after))


if __name__ == "__main__":
    main(*sys.argv[1:])
