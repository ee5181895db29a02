"""Whether the price table is there and recent, and whether a budget in dollars would refuse a model in use."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from importlib.metadata import version

from checkrein.cli.doctor.findings import Diagnosis, ok, problem, unchecked, warning
from checkrein.cli.doctor.setup import Setup
from checkrein.cli.doctor.store import stored
from checkrein.core.errors import SetupError
from checkrein.core.usage import Priced, Usage
from checkrein.policy.decider import Policy
from checkrein.runs.teams import Team
from checkrein.runs.totals import Grouping
from checkrein.store.run_filter import RunFilter
from checkrein.upstream.prices import Prices

OLD_AFTER_DAYS = 180
RECENT_DAYS = 7


def check_prices(setup: Setup) -> Iterator[Diagnosis]:
    prices = Prices.load()
    yield _of_the_table(prices)
    if not (policy := setup.policy_in_use):
        yield unchecked("Whether a budget in dollars lacks a price, since the policy could not be read.")
        return
    teams = setup.settings.teams_by_name.values()
    of_other_policies: set[str] = set()
    for team in teams:
        models = _models_in_use(setup, team)
        of_other_policies |= models if team.policy else set()
        with suppress(SetupError):  # The check of the policy says why it does not load.
            yield from _of_a_budget(prices, setup.load_policy(team.policy) if team.policy else policy, models, team)
    yield from _of_a_budget(prices, policy, _models_in_use(setup, None) - of_other_policies, None)


def _of_the_table(prices: Prices) -> Diagnosis:
    today, table = date.today(), f"The price table of litellm {version('litellm')}"
    if not (newest := prices.newest_model_date(today)):
        return unchecked(f"{table} has no dated model, so its age is not known.")
    if (today - newest).days > OLD_AFTER_DAYS:
        return warning(f"{table} has no model dated after {newest}. For newer prices: pip install --upgrade litellm")
    return ok(f"{table} has models dated up to {newest}.")


def _models_in_use(setup: Setup, team: Team | None) -> set[str]:
    """Those of recent runs, and those that an upstream translates for."""
    models: set[str] = set()
    with suppress(SetupError):
        usable = (each for each in setup.targets.values() if not team or team.may_use(each.name))
        models |= {each.model.name for each in usable if each.model}
    with suppress(SetupError), stored(setup) as repo:
        only = RunFilter(since=time.time() - RECENT_DAYS * 86400, team=team.name if team else None)
        models |= {each.name for each in repo.spend_by(Grouping.MODEL, only) if each.name} if repo else set()
    return models


def _of_a_budget(prices: Prices, policy: Policy, models: set[str], team: Team | None) -> Iterator[Diagnosis]:
    budgeted = [each for each in policy.members if _has_dollars(each)]
    if not (budgeted or (team and "usd" in team.budget)):
        return
    budget = f'The budget in dollars of team "{team.name}"' if team else "The budget in dollars"
    # A baseline's budget needs a price from the baseline itself.
    priced_by = budgeted[:1] if budgeted and budgeted[0].is_baseline else policy.members
    own_prices = {glob: price for each in priced_by for glob, price in each.settings.prices.items()}
    unpriced = [each for each in sorted(models) if prices.cost(Usage(1), own_prices, each).priced is Priced.UNKNOWN]
    for model in unpriced:
        file = "policy" if not priced_by[-1].is_baseline else "baseline"
        yield problem(f'{budget} refuses "{model}", which has no price. Give it one under "prices" in the {file}.')
    if not models:
        yield unchecked(f"{budget} refuses a model with no price, and no recent run shows which models are in use.")
    elif not unpriced:
        yield ok(f"{budget} has a price for each model in use: {', '.join(sorted(models))}.")


def _has_dollars(policy: Policy) -> bool:
    limits = policy.settings.limits
    return any(budget.usd is not None for budget in (limits.run, limits.session, limits.user))
