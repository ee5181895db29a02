"""The --baseline of the policy commands."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from checkrein.policy.combining import CombinedPolicy
    from checkrein.policy.decider import Policy
    from checkrein.policy.patterns.paths import Site

baseline_option = click.option("--baseline", metavar="FILE", help="A baseline that holds beside the policy.")


def beside_baseline(policy: "CombinedPolicy", reference: str | None, site: "Site | None" = None) -> "Policy":
    """Raises FileError."""
    from checkrein.policy.baseline import load_baseline, with_baseline

    return with_baseline(load_baseline(reference, site=site), policy) if reference else policy
