import itertools

import numpy as np
import pytest

from garden_gym import InputError
from garden_gym.agents import VOIQuestion, explain_voi_selection, select_voi_question, value_of_information


def test_the_checks_of_the_rules():
    first, second = VOIQuestion("a", 100, 0.4), VOIQuestion("b", 10, 0.8)
    assert select_voi_question([second, first], 15) is first
    unlikely = VOIQuestion("c", 100, 0.1)
    assert [select_voi_question([unlikely], cost) for cost in (15, 10, 5)] == [None, None, unlikely]


def test_rounding_turns_equal_into_neither_above_nor_better():
    assert select_voi_question([VOIQuestion("a", 3, 0.1)], 0.3) is None
    assert select_voi_question([VOIQuestion("b", 3, 0.1), VOIQuestion("a", 0.3, 1)], 0).id == "a"
    assert select_voi_question([VOIQuestion(10, 1, 1), VOIQuestion(9, 1, 1)], 0).id == 9
    assert select_voi_question([VOIQuestion("a", 1e-12, 1)], 0) is not None


def test_it_shows_every_score_and_why_it_stopped():
    selection = explain_voi_selection(iter([VOIQuestion("b", 10, 0.8), VOIQuestion("a", 100, 0.1)]), 15)
    assert list(selection.scores.items()) == [("a", 10), ("b", 8)]
    assert selection.question is None and "not above the cost of 15" in selection.reason
    assert explain_voi_selection([], 0).reason == "there are no questions"


def test_value_of_information_on_the_goals_of_the_rules():
    color, size = [[1, 0], [0, 1], [1, 0], [0, 1]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    prior = [0.4, 0.3, 0.2, 0.1]
    assert value_of_information(prior, np.eye(4), color) == pytest.approx(0.3)
    assert value_of_information(prior, np.eye(4), size) == pytest.approx(0.2)
    assert value_of_information([2 / 3, 0, 1 / 3, 0], np.eye(4), size) == pytest.approx(1 / 3)


def test_two_questions_can_be_worth_asking_when_neither_is_alone():
    first, second = [[1, 0], [1, 0], [0, 1], [0, 1]], [[1, 0], [0, 1], [1, 0], [0, 1]]
    parity = [0.25] * 4, [[1, 0, 0, 1], [0, 1, 1, 0]]
    assert value_of_information(*parity, first) == value_of_information(*parity, second) == 0
    assert value_of_information(*parity, first, second) == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(10))
def test_a_bundle_is_worth_its_best_decision_rule(seed):
    rng = np.random.default_rng(seed)
    prior, utilities = rng.dirichlet(np.ones(4)), rng.normal(size=(3, 4))
    first, second = rng.dirichlet([0.3, 0.3], size=(2, 4))
    answers = list(itertools.product(range(2), repeat=2))
    best = max(
        sum(
            prior @ (first[:, a] * second[:, b] * utilities[d])
            for (a, b), d in zip(answers, rule, strict=True)
        )
        for rule in itertools.product(range(3), repeat=4)
    )
    assert value_of_information(prior, utilities, first, second) == pytest.approx(
        best - max(utilities @ prior)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VOIQuestion("a", 1, 1.2), "probability of question 'a'"),
        (lambda: select_voi_question([], float("nan")), "cost must be"),
        (lambda: select_voi_question([VOIQuestion("a", 1, 1)] * 2, 0), "share an id"),
        (lambda: value_of_information([0.5, 0.6], np.eye(2)), "add up to 1"),
        (lambda: value_of_information([0.5, 0.5], np.eye(3)), "one column for each"),
        (lambda: value_of_information([0.5, 0.5], np.eye(2), [[1]]), "one row for each"),
        (lambda: value_of_information([0.5, 0.5], np.eye(2), *[np.eye(2)] * 40), "ask fewer"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
