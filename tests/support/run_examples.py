"""Runs the examples of the page named on the command line in order, as a reader would type them."""

import contextlib
import io
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(
    r"(<!-- not run: [^\n]*-->\n+)?^```(\w*)\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.S | re.M
)
COMMAND = re.compile(r"^cat >[^\n]*<<'EOF'\n.*?^EOF$|^(?:garden-gym|cat) (?:[^\n]*\\\n)*[^\n]*", re.S | re.M)


def run(page):
    namespace = {"__name__": "example"}
    for skipped, language, code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "bash" and not skipped:
            for command in COMMAND.findall(code):
                subprocess.run(["bash", "-c", command], check=True)
        elif language == "python" and not skipped:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, namespace)
            assert not shown or printed.getvalue() == shown, f"{code}\nprints\n{printed.getvalue()}"


if __name__ == "__main__":
    run(Path(sys.argv[1]))
