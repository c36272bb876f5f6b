from dataclasses import replace

import pytest
from shops import small_shop_v1

from garden_gym import AgentError, View, load_catalog, load_population
from garden_gym._core import Caller
from garden_gym._solver import tree_of
from garden_gym.agents import RuleOfThumb
from garden_gym.experiments import evaluate, suite

START = View.from_names(load_catalog(), rules="v1")


@pytest.mark.parametrize(
    ("traits", "move"),
    [
        ({"noise": [0, 0.7, 0.7, 0.7]}, "ask category"),
        ({"noise": [0.7, 0, 0.7, 0.7]}, "ask color"),
        ({"patience": 0, "browse": 0}, "hand over"),
        ({"question_cost": 0.9, "browse": 0.9}, "recommend"),
        ({"patience": 1, "noise": 0.7, "cares": 1}, "tell"),
    ],
)
def test_its_first_move_follows_the_traits(traits, move):
    agent = RuleOfThumb({"base": "everyday", **traits})
    assert START.action_name(agent.act(START)).startswith(move)


@pytest.mark.parametrize("seed", range(12))
def test_it_keeps_to_the_mask_even_with_other_customers_than_it_assumes(seed):
    catalog, population, max_turns = small_shop_v1(seed)
    agent = RuleOfThumb(replace(population, warn=1 - population.warn, noise=0.1))
    for view, action in tree_of(catalog, population, max_turns).walk(Caller(agent), 200_000).actions.items():
        assert view.action_mask()[action] or view.refused


def test_reference_figure_it_has_the_skills_that_no_checklist_has_together():
    tasks = ["choose-question", "hold-back", "heed-warning", "hand-over", "risk-offer"]
    assert suite("rule-of-thumb", tasks=tasks, shops=0).scores()["rule-of-thumb"].min() > 0.6


def test_it_says_that_it_needs_the_v1_rules():
    with pytest.raises(AgentError, match="--rules v1"):
        evaluate("rule-of-thumb", population=load_population("ideal"))


def test_it_never_repeats_an_offer_that_a_person_refused_though_it_fits():
    catalog = START.catalog
    for index, item in enumerate(catalog.items):
        wish = dict(zip(catalog.attributes, item.values, strict=True))
        view = View.from_names(catalog, rules="v1", opening=wish, told=True, refused=index)
        assert catalog.offered(RuleOfThumb().act(view)) != catalog.combination_of[index]
