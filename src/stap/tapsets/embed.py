#!/usr/bin/env python3
"""embed.py OUTPUT.c TAPSET...

Writes the tapsets as the table `stap_tapsets`.
"""
import sys
from pathlib import Path


def c_lines(text):
    def spell(byte):
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"

    return "".join(f'    "{"".join(map(spell, line))}"\n' for line in text.splitlines(keepends=True) or [b""])


def main(output, *inputs):
    rows = []
    for path in map(Path, inputs):
        text = path.read_bytes()
        rows.append(f'{{.name = "tapset/{path.name}", .size = {len(text)}, .kind = STAP_SOURCE_BUILT_IN, .text =\n'
                    f"{c_lines(text)}}},\n")
    Path(output).write_text('#include "stap/check/library.h"\n\nconst struct stap_source stap_tapsets[] = {\n'
                            + "".join(rows) + "{0}};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
