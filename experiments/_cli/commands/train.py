"""Train a Stable-Baselines3 baseline, with a learning curve of exact regret.

examples:
  garden-gym train --rules v1 --out runs/first
  garden-gym train --shops train --out runs/any-shop
  garden-gym train --rules v1 --visits 40 --out runs/returning
  garden-gym train --algo ppo --seed 3 --set entropy=0.1 --out runs/ppo-3
  garden-gym train --out runs/first --resume --steps 2000000
  garden-gym evaluate --agent sb3:runs/first/model.zip  # unpickles it: load only what you trust
"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import Any

from garden_gym._envs import seeds_of
from garden_gym._support import parse_options

from ..._output import figure, percent
from ..._rl import (
    DEFAULT_ALGO,
    FILES,
    IMITATION,
    LOGS,
    RECIPES,
    ReturningRun,
    Run,
    recipe,
    recipes,
    stored_rules,
    stored_shops,
    train,
)
from ..._salvage import Interrupted
from ..._shop import Shop
from ..arguments import UNPICKLED, Parser, flags, load_shop, load_shops
from ..terminal import say, show_table, warn, with_progress

_ROWS = 6


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help=f"the folder for {', '.join(FILES)}")
    parser.add_argument(
        "--algo", choices=[*RECIPES, IMITATION], help=f"default: {DEFAULT_ALGO}, or with --shops {IMITATION}"
    )
    parser.add_argument(
        "--steps", type=_steps, metavar="N", help="environment steps in all (default: the recipe's)"
    )
    parser.add_list("--set", "KEY=VALUE", "change a setting of the recipe; repeatable", default=[])
    parser.add_argument("--resume", action="store_true", help=f"go on from the checkpoint in DIR {UNPICKLED}")
    parser.add_argument("--overwrite", action="store_true", help="replace the run in DIR")
    parser.add_argument(
        "--tensorboard", action="store_true", help=f"also log the curve and losses in DIR/{LOGS}"
    )
    parser.add_argument(
        "--shops",
        metavar="SEEDS",
        help="train, or seeds such as 0-199,350: learn on these generated shops a model for any shop",
    )
    parser.add_argument(
        "--visits", type=int, metavar="N", help="learn a personalizer for customers who come N times"
    )
    parser.add_shop(budget=True)
    parser.set_defaults(seed=None)  # A resumed run keeps its own.


def run(args: argparse.Namespace) -> dict[str, Any]:
    options, changes = (
        flags(args, "algo", "steps", "seed", "visits", "resume", "overwrite", "tensorboard", "budget"),
        ",".join(args.set),
    )
    heading, shops = None, None if args.shops is None else seeds_of(load_shops(args.shops))
    if shops or (args.resume and stored_shops(Path(args.out))):
        options |= flags(args, "catalog", "population", "max_turns", "rules") | {"shops": shops}
    else:
        if args.resume and args.population is None:
            args.rules = args.rules or stored_rules(Path(args.out))
        shop = load_shop(args)
        if not args.resume:
            _advise(shop, args.algo or DEFAULT_ALGO, args.steps)
        options, heading = options | shop._asdict(), shop.describe()
    try:
        result = with_progress(train, args.out, settings=parse_options(changes, changes), **options)
    except Interrupted as stop:
        last = stop.partial.curve[-1]
        warn(
            f"Kept {stop.partial.model} at {last.steps:,} steps, with regret {last.regret:.4f}. "
            "To go on, run the same command with --resume."
        )
        raise
    _show(result, heading or result.place)
    if args.tensorboard:
        say(f"For the logs, run: tensorboard --logdir {shlex.quote(str(result.folder / LOGS))}")
    return result.to_dict()


def _steps(text: str) -> int:
    try:
        if float(text).is_integer():
            return int(float(text))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a whole number such as 1000000 or 1e6, not {text!r}")


def _advise(shop: Shop, algo: str, steps: int | None) -> None:
    catalog, rules = shop.catalog, shop.population.rules
    scaled, tuned, combinations = recipe(algo, catalog, rules), recipes(rules)[algo], len(catalog.prior)
    if (scaled.n_envs, scaled.steps) != (tuned.n_envs, tuned.steps):
        actions = catalog.actions.count(rules)
        length = "" if steps else f" and {scaled.steps:,} steps (--steps takes more)"
        warn(f"With {actions:,} actions, the recipe is scaled to {scaled.n_envs} envs{length}.")
    if len(catalog) >= 2 * combinations:
        warn(
            f"The {len(catalog):,} items have only {combinations:,} distinct combinations: "
            "--merge keeps the optimum, and makes learning much faster."
        )


def _show(result: Run, shop: str) -> None:
    curve = result.curve
    shown = [curve[at] for at in sorted({round(i * (len(curve) - 1) / (_ROWS - 1)) for i in range(_ROWS)})]
    say(f"{result.settings.algo} on {shop}", "bold")
    (low, high), returning = result.optimum_bounds, isinstance(result, ReturningRun)
    if returning:
        say(
            f"A visit can earn {low:.4f} without learning. Regret is against {high:.4f}, with the type known."
        )
    elif result.optimum is None:
        say(f"The optimum lies between {low:.4f} and {high:.4f}, and regret is against that upper bound.")
    else:
        say(f"The optimum is {result.optimum:.4f}.")
    say()
    regret = "regret at most" if result.optimum is None else "regret"
    rows = (
        [
            f"{p.steps:,}",
            figure(p.satisfaction, p.interval),
            figure(p.regret),
            percent(p.success),
            f"{p.questions:.2f}",
            p.method,
        ]
        for p in shown
    )
    show_table("", ["steps", "satisfaction", regret, "success", "asks", "method"], rows, text_columns=0)
    role = "For personalize" if returning else "As an agent"
    say(f"{result.folder} holds {', '.join(FILES)}. {role}, the model is sb3:{result.model}")
