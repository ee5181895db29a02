import pytest

from checkrein.policy.actions.marks import HOME, STAR, UNKNOWN
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.confinement import Access, Confinement, Mount
from checkrein.policy.loader import load_policy

SANDBOX = Confinement(
    workspace="/home/ann/app",
    home="/home/ann",
    homes=("/home/ann",),
    ports=(5432,),
    links={"/home/ann/current": "/home/ann/app"},
    mounts=(
        Mount("/tmp", Access.PRIVATE),
        Mount("/home/ann/app", Access.WRITABLE),
        Mount("/home/ann/app/.env", Access.HIDDEN),
        Mount("/home/ann/app/.git", Access.WRITABLE),
        Mount("/home/ann/app/.git/hooks", Access.READ_ONLY),
        Mount("/home/ann/app/deploy/keys", Access.HIDDEN),
        Mount("/home/ann/app/policy.yaml", Access.READ_ONLY, is_fixed=True),
        Mount("/home/ann/.aws", Access.HIDDEN),
        Mount("/home/ann/.ssh", Access.HIDDEN),
        Mount("/home/ann/.ssh/known_hosts", Access.READ_ONLY),
    ),
)


def test_it_goes_to_json_and_back():
    assert Confinement.model_validate_json(SANDBOX.model_dump_json()) == SANDBOX


@pytest.mark.parametrize(
    ("kind", "path", "words"),
    [
        (Kind.READ, f"{HOME}/.aws/credentials", "sandbox.readable"),
        (Kind.READ, f"{HOME}/.aws/{STAR}", "hides ~/.aws."),
        (Kind.READ, "/home/ann/current/.env", "hides ./.env."),
        (Kind.WRITE, f"{HOME}/.bashrc", "sandbox.writable"),
        (Kind.DELETE, "/home/ann/other", "~/other is read-only"),
        (Kind.WRITE, "/home/ann/app/.git/hooks/pre-commit", "sandbox.writable"),
        (Kind.WRITE, "/home/ann/app/policy.yaml", "no policy key"),
    ],
)
def test_it_says_why_an_action_is_blocked(kind, path, words):
    assert words in SANDBOX.blocks(Action(kind, path))


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (Kind.READ, "/etc/hosts"),
        (Kind.READ, f"{HOME}/.ssh/known_hosts"),
        (Kind.READ, f"{HOME}/.aws-notes"),
        (Kind.WRITE, "/tmp/log"),
        (Kind.WRITE, "/home/ann/current/main.py"),
        (Kind.WRITE, f"/{UNKNOWN}/x"),
        (Kind.DELETE, HOME),  # It would take the workspace with it.
        (Kind.DELETE, f"{HOME}/a{STAR}"),
        (Kind.DELETE, "/home/ann/app/.git"),
        (Kind.RUN, "/usr/bin/rm"),
    ],
)
def test_what_may_succeed_even_in_part_is_not_called_blocked(kind, path):
    assert SANDBOX.blocks(Action(kind, path)) == ""


@pytest.mark.parametrize(
    ("covers", "expected"),
    [
        ("reads: [~/.aws/**, ./.env, ./deploy/keys]", True),
        ("reads: [~/.ssh/**]", False),
        ("reads: [~/.ssh/**, '!~/.ssh/known_hosts/**']", True),
        ("reads: [~/.ssh/id_*]", True),
        ("reads: ['**/.env']", False),
        ("reads: [~/.kube]", False),
        ("writes: [/etc, ~/.bashrc, .git/hooks]", True),
        ("writes: [./deploy/keys]", False),  # deploy can be renamed.
        ("writes: ['/**', '!./**', '!/tmp/**']", True),
        ("writes: ['/**', '!./**']", False),
        ("deletes: [./src]", False),
        ("hosts: [example.com]", True),
        ("hosts: [example.com], tools: [fetch]", False),
        ("hosts: [example.com], when: 'args.x == 1'", False),
        ("hosts: ['localhost:5432']", False),
        ("uploads: ['*']", False),
        ("reads: [~/.aws], commands: [aws]", False),
        ("tools: [bash]", False),
        ("reads: [~/.aws], mode: report", False),
    ],
)
def test_a_rule_is_enforced_only_if_all_of_it_is(tmp_path, covers, expected):
    (tmp_path / "policy.yaml").write_text(f"version: 1\ndefault: allow\nrules: [{{effect: deny, {covers}}}]")

    [rule] = load_policy(str(tmp_path / "policy.yaml")).rules

    assert SANDBOX.enforces(rule) is expected
