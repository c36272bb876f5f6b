"""Running every study behind the 16 published findings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from garden_gym import Catalog, Dialogue, InputError, Population, load_catalog, load_population
from garden_gym._core import turn_limit
from garden_gym._io.shops import CatalogSource, PopulationSource
from garden_gym._solver import DEFAULT_BUDGET
from garden_gym._support import check_count, require

from ..._evaluate import (
    Agent,
    Agents,
    Progress,
    evaluate,
    named_agents,
    no_progress,
    sample_dialogues,
    unused_name,
)
from ..._output import stamp
from ..._shop import Shop, require_v0
from ..compare import Comparison, Sweep, compare_populations, sweep, vary
from ..feedback import FeedbackStudy, feedback_study
from ..judge import Audit, audit_judges
from ..personalize import Personalization, personalize
from ..preferences import PreferenceStudy, preference_study
from .agent_findings import (
    SEVEN,
    VOI_SPARING,
    VOIS,
    asking_findings,
    belief_findings,
    judge_findings,
    simulator_findings,
)
from .learning_findings import feedback_finding, personalization_finding, preference_finding
from .published import Finding, finding

STEPS = (
    "comparing simulators",
    "lifting the limit on patience",
    "sweeping patience",
    "auditing judges",
    "inducing metrics from feedback",
    "personalizing",
    "fitting reward models",
)
JUDGED_EPISODES = 5_000
PERSONALIZERS = ("ucb", "fixed", "bayes", "oracle")

_Study = TypeVar("_Study")


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    """The findings, and the studies that they rest on. A study that this shop rules out is None."""

    catalog: Catalog
    population: Population
    max_turns: int
    seed: int
    findings: tuple[Finding, ...]
    comparison: Comparison
    sweep: Sweep
    audit: Audit
    feedback: FeedbackStudy | None
    personalization: Personalization | None
    preferences: PreferenceStudy | None
    example: Dialogue

    @property
    def published_shop(self) -> bool:
        """Whether this is the shop that the published figures are about."""
        garden = load_catalog("garden")
        published = garden, load_population("realistic").fingerprint, turn_limit(garden, None)
        return (self.catalog, self.population.fingerprint, self.max_turns) == published

    def to_dict(self) -> dict[str, Any]:
        """What `garden-gym reproduce --json` prints, and results.json holds."""
        names = ("comparison", "sweep", "audit", "feedback", "personalization", "preferences")
        studies = {name: getattr(self, name) for name in names}
        return stamp(self.catalog, self.population, self.seed) | {
            "max_turns": self.max_turns,
            "published_shop": self.published_shop,
            "findings": [own.to_dict() for own in self.findings],
            "studies": {name: study and study.to_dict() for name, study in studies.items()},
        }


def reproduce(
    agents: Agents = (),
    *,
    catalog: CatalogSource = "garden",
    population: PopulationSource = "realistic",
    max_turns: int | None = None,
    seed: int = 0,
    budget: int = DEFAULT_BUDGET,
    progress: Progress = no_progress,
) -> Reproduction:
    """Test the 16 published findings, with `population` in the place of `realistic`.

    Extra `agents` join the comparison of simulators and the audit of judges, and change no finding.
    Each task given to `progress` starts with its step, as in "3/7 sweeping patience: ".
    """
    for module in ("scipy", "sklearn", "joblib", "jinja2"):
        require(module, "studies")
    loaded, seed = Shop.load(catalog, population, max_turns), check_count("seed", seed)
    require_v0(loaded.population.rules, "reproduce")
    place: dict[str, Any] = {"catalog": loaded.catalog, "max_turns": loaded.max_turns, "seed": seed}
    shop: dict[str, Any] = place | {"population": loaded.population}
    everyone, steps = _with_extras(agents), enumerate(STEPS, 1)

    def step() -> Progress:
        number, name = next(steps)
        heading = f"{number}/{len(STEPS)} {name}"
        progress(f"{heading}: starting", 0, 1)
        return lambda task, done, total: progress(f"{heading}: {task}", done, total)

    populations: list[PopulationSource] = [loaded.population, "llm-like", "ideal"]
    comparison = compare_populations(
        everyone, populations=populations, budget=budget, progress=step(), **place
    )
    base, llm_like, ideal = comparison.evaluations.values()
    unlimited = vary(loaded.population, "patience", float("inf"))
    patient = evaluate(SEVEN, population=unlimited, budget=budget, progress=step(), **place)
    swept = {name: SEVEN[name] for name in ("direct", "ask-all", *VOIS[1:])}
    swept["VOI 0.4 + tell"] = "voi:threshold=0.4,tell=last"
    patience = sweep("patience", agents=swept, budget=budget, progress=step(), **shop)

    judging = step()
    audit = audit_judges(agents=SEVEN, episodes=JUDGED_EPISODES, progress=judging, **shop)
    findings = [
        *asking_findings(base),
        *simulator_findings(base, llm_like, ideal),
        *judge_findings(audit),
        *belief_findings(base, patient),
    ]
    if len(everyone) > len(SEVEN):
        wider = audit_judges(
            audit.judges, agents=everyone, episodes=JUDGED_EPISODES, progress=judging, **shop
        )
        audit = replace(wider, calibration=audit.calibration)

    def attempt(number: int, run: Callable[[], _Study], test: Callable[[_Study], Finding]) -> _Study | None:
        try:
            study = run()
        except InputError as error:
            findings.append(finding(number, [], {"The study can be run in this shop.": False}, f"{error}."))
            return None
        findings.append(test(study))
        return study

    six = {name: agent for name, agent in SEVEN.items() if name != "chatty"}
    feedback = attempt(14, lambda: feedback_study(six, progress=step(), **shop), feedback_finding)
    personalization = attempt(
        15,
        lambda: personalize(PERSONALIZERS, budget=budget, progress=step(), **shop),
        personalization_finding,
    )
    # The source describes no noise in the labels, and no grading of agreement.
    fit = partial(preference_study, temperature=0, budget=budget, progress=step(), **shop)
    preferences = attempt(
        16, lambda: fit(graded=False), lambda study: preference_finding(study, fit(graded=True))
    )
    return Reproduction(
        **shop,
        findings=tuple(findings),
        comparison=comparison,
        sweep=patience,
        audit=audit,
        feedback=feedback,
        personalization=personalization,
        preferences=preferences,
        example=_example(shop),
    )


def _with_extras(agents: Agents) -> dict[str, Agent]:
    everyone: dict[str, Agent] = dict(SEVEN)
    if agents not in ((), [], {}, None):
        for name, agent in named_agents(agents).items():
            everyone[unused_name(name, everyone)] = agent
    return everyone


def _example(shop: dict[str, Any]) -> Dialogue:
    """The first dialogue with a question and a recommendation, if there is one."""
    dialogues = sample_dialogues(SEVEN[VOI_SPARING], 50, **shop)
    return max(dialogues, key=lambda dialogue: (not dialogue.left, dialogue.questions > 0))
