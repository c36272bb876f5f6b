"""Write tests/data/release. Run it with a checkout of the first release on PYTHONPATH, never today's code.

Use the lowest declared NumPy for the pickles, since it cannot open those of NumPy 2.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import garden_gym

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data/release"


def write_json(name, entries):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (DATA / name).write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def traces():
    from release_traces import TRACES, summary

    write_json("traces.json", {name: summary(name) for name in TRACES})


def pickles():
    from release_pickles import agents, objects, results, specs

    for make in (agents, objects, results, specs):
        (DATA / f"{make.__name__}.pickle").write_bytes(pickle.dumps(make(), protocol=4))


def surface():
    from release_surface import CORE_COMMANDS, STUDY_COMMANDS, commands, json_keys, public_name, public_names

    write_json("names.json", {name: public_name(name) for name in public_names()})
    write_json("flags.json", commands())
    with tempfile.TemporaryDirectory() as out:
        write_json("json-keys.json", {line: json_keys(line, out) for line in CORE_COMMANDS + STUDY_COMMANDS})


if __name__ == "__main__":
    if Path(garden_gym.__file__).is_relative_to(ROOT):
        sys.exit("this is today's code: put a checkout of the release on PYTHONPATH")
    {"traces": traces, "pickles": pickles, "surface": surface}[sys.argv[1]]()
