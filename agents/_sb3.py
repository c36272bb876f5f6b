"""A Stable-Baselines3 model as an agent."""

from __future__ import annotations

from garden_gym import Catalog, View


class SB3Agent:
    def __init__(self, path: str, *, catalog: Catalog, max_turns: int) -> None:
        raise NotImplementedError

    def act(self, view: View) -> int:
        raise NotImplementedError
