"""Which way to choose among the legal moves loses least, on turns from ten training shops.

Usage: python tests/benchmarks/scoring_rule.py MODEL, for a model with full attention such as SmolLM2.
"""

import sys

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from garden_gym import SPLITS, GardenShopTextEnv, generate_shop
from garden_gym.experiments import advantage_reward, training_examples

SHOPS, TURNS_IN_A_SHOP = SPLITS["train"][:10], 15


def token_by_token(moves, scores):
    left, at = list(range(len(moves))), 0
    while len(left) > 1:
        token = moves[max(left, key=lambda move: scores[move][at])][at]
        left, at = [move for move in left if moves[move][at] == token], at + 1
    return left[0]


RULES = {
    "whole reply": lambda moves, scores: np.argmax([sum(one) for one in scores]),
    "mean for each token": lambda moves, scores: np.argmax([np.mean(one) for one in scores]),
    "token by token": token_by_token,
}


@torch.inference_mode()
def log_chances(network, cache, words, moves):
    """Those of every token of every move, in one pass over the tree of their beginnings."""
    start = cache.get_seq_length()
    paths = [*dict.fromkeys((*words, *move)[:end] for move in moves for end in range(1, len(words + move)))]
    sees = torch.tensor([[True] * start + [path[: len(p)] == p for p in paths] for path in paths])
    logits = network(
        input_ids=torch.tensor([[path[-1] for path in paths]]),
        position_ids=torch.tensor([[start + len(path) - 1 for path in paths]]),
        attention_mask=sees[None, None],
        cache=cache,
    ).logits[0]
    cache.crop(-len(paths))
    after = dict(zip(paths, logits.log_softmax(-1), strict=True))
    return [[after[(*words, *move[:at])][token].item() for at, token in enumerate(move)] for move in moves]


def regrets(name):
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    for shop in SHOPS:
        commands, cache = GardenShopTextEnv(*generate_shop(shop)).commands(), DynamicCache()
        moves = [[*tokenizer.encode(command), tokenizer.eos_token_id] for command in commands]
        for example in training_examples("grpo", TURNS_IN_A_SHOP, shops=[shop]):
            prompt = tokenizer.apply_chat_template(example["prompt"], add_generation_prompt=True)["input_ids"]
            start = prompt.index(tokenizer.eos_token_id)
            if not cache.get_seq_length():
                with torch.inference_mode():
                    network(input_ids=torch.tensor([prompt[:start]]), cache=cache, logits_to_keep=1)
            scores = log_chances(network, cache, prompt[start:], moves)
            picks = [commands[rule(moves, scores)] for rule in RULES.values()]
            yield [-reward for reward in advantage_reward(picks, [example["answer_key"]] * len(picks))]


if __name__ == "__main__":
    by_shop = np.reshape(list(regrets(sys.argv[1])), (len(SHOPS), TURNS_IN_A_SHOP, -1)).mean(axis=1)
    for rule, own in zip(RULES, by_shop.T, strict=True):
        gap = own - by_shop[:, 0]
        margin = 2.262 * gap.std(ddof=1) / len(SHOPS) ** 0.5  # Student's, for ten shops.
        print(f"{rule}: {own.mean():.3f} a turn, {gap.mean():+.3f} ±{margin:.3f} against the first")
