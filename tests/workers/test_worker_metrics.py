"""Adding up what several processes have counted."""

import random

from prometheus_client import CollectorRegistry
from prometheus_client.metrics_core import CounterMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from checkrein.core.text import MAX_NAMES
from checkrein.telemetry.metrics import Metrics
from checkrein.telemetry.worker_metrics import WorkerMetrics


def report_of(teams):
    worker = Metrics()
    for team in teams:
        worker.note_webhook(team, "delivered", 1)
    return worker.own_counts()


def by_team(main):
    families = text_string_to_metric_families(main.render().decode())
    samples = (each for family in families for each in family.samples if each.name.endswith("messages_total"))
    return {each.labels.get("team"): each.value for each in samples if each.value}


def test_a_label_stays_bounded_over_all_workers_and_nothing_is_lost():
    main = Metrics()

    for generation in range(3):
        main.of_workers.note(1, report_of(f"team-{generation}-{number}" for number in range(150)))
        main.of_workers.retire(1)

    counts = by_team(main)
    assert (len(counts), sum(counts.values()), counts["team-0-0"]) == (MAX_NAMES, 450, 1)


def test_a_later_report_replaces_the_last_and_a_successor_adds_to_it():
    main = Metrics()

    main.of_workers.note(1, report_of(["sales"]))
    main.of_workers.note(1, report_of(["sales"] * 2))
    main.of_workers.retire(1)
    main.of_workers.note(1, report_of(["sales"]))
    main.of_workers.note(2, report_of(["sales", ""]))

    assert by_team(main) == {"sales": 4, None: 1}


def test_a_sum_of_fractions_does_not_round_lower_when_a_worker_ends():
    chance, metrics, scraped = random.Random(1), WorkerMetrics(CollectorRegistry()), []

    for _ in range(50):
        for worker in (1, 2, 3):
            metrics.note(worker, [CounterMetricFamily("cost_usd", "", chance.random())])
        for worker in (3, 2, 1):
            scraped += [family.samples[0].value for family in metrics.collect()]
            metrics.retire(worker)

    assert (len(scraped), scraped) == (150, sorted(scraped))
