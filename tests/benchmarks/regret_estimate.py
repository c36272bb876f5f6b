"""How many times fewer dialogues the per-turn estimate of regret needs than the mean reward."""

from garden_gym.experiments import evaluate, exam

EPISODES = 20_000


def margin(interval):
    return (interval[1] - interval[0]) / 2


def main():
    agents = ["direct", "ask-all", "chatty", "forgetful", "max-entropy"]
    agents += [f"voi:threshold={t},tell={when}" for t in (0.1, 0.2, 0.4) for when in ("never", "last")]
    print(f"| agent | exact regret | per turn | from rewards | times fewer |\n{'|---' * 5}|")
    for exact in evaluate(agents).results:
        result = exam(exact.agent, episodes=EPISODES, worst=0)
        by_turn, by_reward = (margin(result.intervals[key]) for key in ("regret", "regret_from_rewards"))
        print(
            f"| `{exact.agent}` | {exact.regret:.4f} | {result.regret:.4f} ±{by_turn:.4f} "
            f"| {result.regret_from_rewards:.4f} ±{by_reward:.4f} | {(by_reward / by_turn) ** 2:.1f} |"
        )


if __name__ == "__main__":
    main()
