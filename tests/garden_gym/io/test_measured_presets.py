"""The presets that were fitted to public corpora."""

import gymnasium as gym
import pytest
from shops import public_data

from garden_gym import Catalog, Item, import_corpus, load_catalog, load_population, save_population
from garden_gym._core import talk_of
from garden_gym.experiments import fit_population


def test_traits_go_by_name_and_other_attributes_get_the_mean():
    shop = Catalog(["Price range", "stars", "food", "Area"], [Item("inn", ("a", "b", "c", "d"))])
    assert talk_of(shop, load_population("multiwoz")).opens == (0.658, 0.7, 0.725, 0.716)


@pytest.mark.parametrize("name", ["camrest", "multiwoz"])
def test_they_work_in_the_garden_and_survive_a_file(name, tmp_path):
    env = gym.make("GardenShop-v1", population=name).unwrapped
    env.reset(seed=0)
    assert len(set(talk_of(env.catalog, env.population).indifferent)) == 1
    save_population(env.population, tmp_path / "people.toml")
    assert load_population(tmp_path / "people.toml") == load_population({"base": name}) == env.population


@pytest.mark.parametrize(
    ("name", "corpus", "base"),
    [
        ("multiwoz", "multiwoz/restaurant_dialogues.json.zip", "everyday"),
        ("camrest", "camrest/data.zip", "multiwoz"),
    ],
)
def test_the_public_corpora_remake_them(name, corpus, base):
    shop = load_catalog(public_data("multiwoz/restaurant_db.json"), attributes=["area", "food", "pricerange"])
    fitted = fit_population(import_corpus(public_data(corpus), shop), base=base).population
    preset = load_population(name)
    for ours, theirs in zip(talk_of(shop, preset)[:3], talk_of(shop, fitted)[:3], strict=True):
        assert ours == pytest.approx(theirs, abs=6e-4)
    for trait in ("extra", "volunteer", "catch", "warn", "retry", "browse", "shelf", "weights"):
        assert getattr(preset, trait) == pytest.approx(getattr(fitted, trait), abs=6e-4), trait
    assert preset.types == fitted.types
