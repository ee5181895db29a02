"""Agents that bring a key, and may name a user."""

from tests.support.bodies import Conversation, opening


def bearing(key, user=None):
    return ({"authorization": f"Bearer {key}"} if key else {}) | ({"x-checkrein-user": user} if user else {})


def agent(proxy, key, user=None, prefix=""):
    return Conversation(proxy, prefix=prefix, headers=bearing(key, user))


def ask(proxy, key, user=None, prefix="", dialect="chat", **body):
    path, body = opening(dialect, **body)
    return proxy.post(prefix + path, body, headers=bearing(key, user))


def statuses(proxy, key, times, user=None, prefix=""):
    return [ask(proxy, key, user, prefix).status_code for _ in range(times)]


def message_of(response):
    return response.json()["error"]["message"]


def listed(proxy, what):
    return {each["name"]: each for each in proxy.admin(f"/api/{what}").json()["items"]}


def events_of_all_runs(proxy, type):
    return [event for run in proxy.runs() for event in proxy.events(type, run)]
