"""What programs can rely on (names, arguments, flags and JSON keys), and what of it has been lost."""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import shlex
from pathlib import Path
from unittest import mock

import garden_gym
from garden_gym import agents, wrappers
from garden_gym.experiments._cli import main

PACKAGES = ["garden_gym", "garden_gym.wrappers", "garden_gym.agents", "garden_gym.experiments"]
FORMATS = Path(__file__).parents[1] / "data/formats"
SPECIAL_METHODS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__"}
KEYED_BY_RESULTS = {"counts", "picks"}
LEFT_TO_THE_RULES = {
    ("populations", "('realistic', 'llm-like', 'ideal')"),
    ("population", "'realistic'"),
    ("source", "'realistic'"),
    ("base", "'realistic'"),
}
REQUIRED = "<required>"

# Attributes that are set in __init__ show only on an instance.
INSTANCES = {
    "Catalog": lambda _: garden_gym.load_catalog("garden"),
    "BeliefObservation": lambda kind: kind(garden_gym.GardenShopEnv()),
    "LearnedReward": lambda _: wrappers.LearnedReward(garden_gym.GardenShopEnv(), len),
    "Oracle": lambda _: agents.Oracle(customer=garden_gym.Customer()),
    "TreePolicy": lambda kind: kind(
        FORMATS / "policy-v1.json", catalog=garden_gym.load_catalog("garden", attributes=["category", "size"])
    ),
}

CORE_COMMANDS = [
    "advise --said category=fruit",
    "catalog garden",
    "check --agent voi --episodes 5",
    "evaluate",
    "evaluate --agent random --agent voi --episodes 20",
    "evaluate --from-log {formats}/log-v1.jsonl",
    "exam --agent voi --episodes 3",
    "explain --agent ask-all --episodes 2",
    "export --episodes 2 --out {out}/chats.jsonl",
]
STUDY_COMMANDS = [
    "compare --agent voi --agent direct --max-turns 3",
    "feedback --customers 100",
    "fit {formats}/log-v1.jsonl --out {out}/fitted.toml",
    "judge --episodes 40 --calibration 20",
    "personalize --agent fixed --customers 3 --visits 2 --max-turns 3",
    "preferences --customers 60 --pairs 30 --max-turns 3",
    "sweep noise --values 0,0.2 --agent voi --agent direct --max-turns 3 --jobs 1",
]


def shown(default):
    if default is inspect.Parameter.empty:
        return REQUIRED
    return "<function>" if inspect.isfunction(default) else repr(default)


def parameters(function):
    """By name: the kind, the position if it has one, and the default."""
    found = {}
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            found["*" if parameter.kind is parameter.VAR_POSITIONAL else "**"] = ["any", None]
        elif parameter.kind is parameter.POSITIONAL_ONLY:
            found[f"#{position}"] = ["position", shown(parameter.default)]
        else:
            kind = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"keyword or #{position}"
            found[name] = [kind, shown(parameter.default)]
    return found


def constructor(kind):
    """None for a protocol, and for an exception with no signature of its own."""
    try:
        return None if getattr(kind, "_is_protocol", False) else parameters(kind)
    except ValueError:
        return None


def members(kind):
    """A class's own public members, and those that it has from other classes of the package."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("garden_gym")]
    names = {name for base in own for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    elif kind.__name__ in INSTANCES:
        names |= set(vars(INSTANCES[kind.__name__](kind)))
    elif (takes := constructor(kind)) is not None and all(value != REQUIRED for _, value in takes.values()):
        names |= set(vars(kind())) if not inspect.isabstract(kind) else set()
    return sorted(name for name in names if not name.startswith("_") or name in SPECIAL_METHODS)


def described(thing):
    if inspect.isfunction(thing):
        return {"takes": parameters(thing)}
    if not inspect.isclass(thing):
        return {}
    entry = {"has": members(thing)}
    entry["is"] = [
        base.__name__ for base in thing.__mro__ if base in (ValueError, RuntimeError, OSError, tuple)
    ]
    if (takes := constructor(thing)) is not None:
        entry["takes"] = takes
    methods = {name: getattr(thing, name, None) for name in entry["has"]}
    entry["methods"] = {
        name: {"takes": parameters(method)}
        for name, method in methods.items()
        if inspect.isfunction(method) or inspect.ismethod(method)
    }
    if issubclass(thing, tuple):
        entry["unpacks"] = " ".join(thing._fields)
    return entry


def public_name(dotted):
    package, _, name = dotted.rpartition(".")
    return described(getattr(importlib.import_module(package), name))


def public_names():
    return [f"{package}.{name}" for package in PACKAGES for name in importlib.import_module(package).__all__]


def commands():
    """Each command's flags: how they take values, their default, and their choices."""
    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True) as parse:
        parse.return_value = argparse.Namespace(command=None), []
        with contextlib.redirect_stdout(io.StringIO()):
            main([])
    top = parse.call_args.args[0]
    (group,) = (action for action in top._actions if isinstance(action, argparse._SubParsersAction))
    return {name: flags(parser) for name, parser in ({"garden-gym": top} | group.choices).items()}


def flags(parser):
    takes, choices, position = {}, {}, 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
            continue
        names = action.option_strings or [f"#{position}"]
        position += not action.option_strings
        kind = {None: "value", 0: "switch"}.get(action.nargs, f"values {action.nargs}")
        kind += ", repeatable" * isinstance(action, argparse._AppendAction)
        for name in names:
            takes[name] = [kind, REQUIRED if action.required else shown(action.default)]
            if action.choices:
                choices[name] = list(action.choices)
    return {"takes": takes, "choices": choices}


def json_keys(command, out):
    """The keys that a command prints, nested. The items of a list are merged under "[]"."""
    arguments = [word.format(formats=FORMATS, out=out) for word in shlex.split(command)]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main([*arguments, "--json"]) == 0
    return _keys(json.loads(printed.getvalue()), {})


def _keys(data, found):
    if isinstance(data, dict):
        for key, value in data.items():
            _keys(None if key in KEYED_BY_RESULTS else value, found.setdefault(key, {}))
    elif isinstance(data, list):
        for item in data:
            _keys(item, found.setdefault("[]", {}))
    return found


def losses(released, today, where=""):
    """Each way in which a program written for `released` could fail `today`."""
    if isinstance(released, list):
        yield from (f"{where}: {name} is gone" for name in released if name not in today)
    elif not isinstance(released, dict):
        if released != today:
            yield f"{where}: {released} became {today}"
    else:
        for key, part in released.items():
            if key not in today:
                yield f"{where}: {key} is gone"
            else:
                yield from (_lost_arguments if key == "takes" else losses)(part, today[key], f"{where}/{key}")


def _lost_arguments(released, today, where):
    for name, (kind, default) in released.items():
        if name not in today:
            yield f"{where}: {name} is gone"
            continue
        new_kind, new_default = today[name]
        if new_kind != kind:
            yield f"{where}: {name} was {kind} and is {new_kind}"
        # None leaves the choice to the rules. test_defaults.py checks that v0 chooses as before.
        follows_rules = new_default == "None" and (name.lstrip("-"), default) in LEFT_TO_THE_RULES
        if default not in (REQUIRED, new_default) and not follows_rules:
            yield f"{where}: the default of {name} was {default} and is {new_default}"
    for name, (_, default) in today.items():
        if name not in released and default == REQUIRED:
            yield f"{where}: {name} is newly required"
