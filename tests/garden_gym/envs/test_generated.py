import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from shops import no_warnings

from garden_gym import SPLITS, Catalog, InputError, Item, Population, Solver, generate_shop
from garden_gym._support import fingerprint

ID = "GardenShopGenerated-v1"


def test_the_splits_are_disjoint_and_their_shops_are_frozen():
    assert not set(SPLITS["train"]) & set(SPLITS["test"]) and len(SPLITS["test"]) == 100
    shops = [generate_shop(seed) for split in SPLITS.values() for seed in split]
    assert len({catalog for catalog, _ in shops}) == 1_100
    assert fingerprint([part.fingerprint for shop in shops for part in shop]) == "acdeb44b257294f8"


def test_a_position_says_nothing_about_popularity():
    places = [np.argmax(catalog.prior) / (len(catalog) - 1) for catalog, _ in map(generate_shop, range(400))]
    assert np.mean(places) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("seed", [1, 4, 5, 7])
def test_the_observation_holds_all_that_the_optimum_depends_on(seed):
    env = gym.make(ID, shops=[seed]).unwrapped
    observation = env.reset(seed=0)[0].astype(float)
    part = {name: observation[place] for name, place in env.parts.items()}
    count = np.count_nonzero(part["sizes"])
    rows = zip(part["values"].reshape(48, 4)[:, :count], part["popularity"], strict=True)
    catalog = Catalog(list("abcd"[:count]), [Item("x", tuple(row), share) for row, share in rows if share])
    shared = "extra", "volunteer", "catch", "warn", "retry", "browse", "question_cost", "cares"
    population = Population.independent(
        patience=dict(enumerate(part["patience"])),
        shelf=int(part["shelf"][0]),
        **{name: part[name][:count] for name in ("opens", "indifferent", "noise")},
        **{name: part[name][0] for name in shared},
    )
    assert Solver(catalog, population).optimum == pytest.approx(
        Solver(*generate_shop(seed)).optimum, abs=1e-6
    )


def test_what_was_said_and_the_mask_stand_in_their_places():
    env, rng = gym.make(ID, shops="test").unwrapped, np.random.default_rng(0)
    observation, info = env.reset(seed=0)
    for _ in range(300):
        view, catalog = env.view(), env.catalog
        assert observation in env.observation_space and catalog == generate_shop(info["shop"])[0]
        for name, ids in (("stated", view.stated_ids), ("answers", view.answer_ids)):
            places = [[catalog.about(v), v - catalog.offsets[catalog.about(v)]] for v in ids]
            assert np.argwhere(observation[env.parts[name]].reshape(4, 5)).tolist() == places
        allowed = [env.action_for(action) for action in np.flatnonzero(view.action_mask())]
        assert np.flatnonzero(info["action_mask"]).tolist() == allowed
        observation, _, over, _, info = env.step(rng.integers(5 if rng.random() < 0.7 else 54))
        if over:
            observation, info = env.reset()


@pytest.mark.parametrize("shop", range(6))
def test_the_vector_env_plays_as_the_single_one(shop):
    single, batch, rng = (
        gym.make(ID, shops=[shop]).unwrapped,
        gym.make_vec(ID, 1, shops=[shop]),
        np.random.default_rng(0),
    )
    for seed in range(25):
        assert np.array_equal(single.reset(seed=seed)[0], batch.reset(seed=seed)[0][0])
        over = False
        while not over:
            action = rng.integers(5 if rng.random() < 0.7 else 54)
            ours, theirs = single.step(action), batch.step([action])
            assert all(np.array_equal(one, many[0]) for one, many in zip(ours[:4], theirs[:4], strict=True))
            assert all(np.array_equal(value, theirs[4][key][0]) for key, value in ours[4].items())
            over = ours[2]


@pytest.mark.parametrize("mode", ["next step", "same step"])
def test_each_lane_draws_a_shop_for_each_episode_and_pays_as_that_shop_does(mode):
    seeds = [1, 4, 5]
    envs = gym.make_vec(ID, 3_000, shops=seeds, autoreset_mode=mode.replace(" ", "_"))
    first = envs.reset(seed=0)[1]["shop"]
    rewards = envs.step(np.full(3_000, 53))[1]
    observations, _, _, _, info = envs.step(np.full(3_000, 53))
    assert np.mean(first == info["shop"]) == pytest.approx(1 / 3, abs=0.04)
    for seed in seeds:
        sizes = observations[info["shop"] == seed][:, envs.parts["sizes"]]
        assert (sizes.sum(axis=1) == generate_shop(seed)[0].n_values).all()
        alone = gym.make_vec(
            "GardenShop-v1", 3_000, **dict(zip(("catalog", "population"), generate_shop(seed), strict=True))
        )
        alone.reset(seed=1)
        paid = alone.step(np.full(3_000, alone.single_action_space.n - 1))[1]
        assert rewards[first == seed].mean() == pytest.approx(paid.mean(), abs=0.07)


def test_sb3s_checker_and_a_spec_in_json():
    env = gym.make(ID, shops=range(3, 6))
    assert gym.make(EnvSpec.from_json(env.spec.to_json())).unwrapped.shops == (3, 4, 5)
    check_sb3 = pytest.importorskip("stable_baselines3.common.env_checker").check_env
    with no_warnings():
        check_sb3(env)


@pytest.mark.parametrize(
    ("shops", "cause"),
    [("tset", "test"), ([], "1 to 100,000"), (range(10**9), "1 to 100,000"), ([-1], "seed"), (5, "list")],
)
def test_bad_shops_are_refused(shops, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(ID, shops=shops)


def test_a_refused_reset_names_the_options_and_keeps_the_dialogue():
    env = gym.make(ID, shops=[1, 2]).unwrapped
    env.reset(seed=0, options={"shop": 1})
    view = env.view()
    for options, cause in (({"shpo": 2}, "'shop'|shop,"), ({"shop": 2, "goal": "no such item"}, "item")):
        with pytest.raises(InputError, match=cause):
            env.reset(options=options)
        assert env.view() == view
