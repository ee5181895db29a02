import itertools

import pytest

from checkrein.policy.baseline import load_baseline, with_baseline
from checkrein.policy.loader import load_policy
from tests.support.bodies import Conversation
from tests.support.proxy import ALLOW_ALL, eventually


def write(path, policy):
    path.write_text(f"version: 1\n{policy}\n", "utf-8")
    return str(path)


class Company:
    """A proxy with a baseline, on which each conversation has a new key with a policy of its own."""

    def __init__(self, serve, folder, baseline, policy, settings):
        self._folder, self._numbers = folder, itertools.count()
        self.path = write(folder / "company.yaml", baseline)
        self.proxy = serve(policy, baseline=self.path, **settings)

    def key(self, policy):
        name = f"key{next(self._numbers)}"
        return self.proxy.new_key(name, policy=write(self._folder / f"{name}.yaml", policy))

    def talk(self, policy, prompt="Hello", **headers):
        return Conversation(self.proxy, prompt, headers={"authorization": f"Bearer {self.key(policy)}", **headers})

    def events(self, response, type):
        return self.proxy.events(type, self.proxy.run(response))

    def described(self):
        return self.proxy.admin("/api/policy").json()["baseline"]

    def edit(self, baseline):
        before = self.described()
        write(self._folder / "company.yaml", baseline)
        eventually(lambda: self.described() != before)


@pytest.fixture
def company(serve, tmp_path):
    return lambda baseline, policy=ALLOW_ALL, **settings: Company(serve, tmp_path, baseline, policy, settings)


@pytest.fixture
def join(tmp_path):
    def load_both(baseline, own, site=None):
        first = load_baseline(write(tmp_path / "company.yaml", baseline), site=site)
        return with_baseline(first, load_policy(write(tmp_path / "team.yaml", own), site=site))

    return load_both
