import pytest

from checkrein.policy.blocked_output import blocks_in
from checkrein.policy.confinement import Access, Confinement, Mount

SANDBOX = Confinement(
    workspace="/home/me/shop",
    home="/home/me",
    ports=(6379,),
    mounts=(
        Mount("/home/me/shop", Access.WRITABLE),
        Mount("/home/me/shop/.git/hooks", Access.READ_ONLY),
        Mount("/home/me/.aws", Access.HIDDEN),
    ),
)


@pytest.mark.parametrize(
    ("printed", "named", "key"),
    [
        ("rm: cannot remove '../other/a': Read-only file system", "~/other/a", "sandbox.writable"),
        ("touch: cannot touch \u2018/opt/a\u2019: Read-only file system", "/opt/a", "sandbox.writable"),
        (
            "/bin/sh: 1: cannot create .git/hooks/pre-commit: Read-only file system",
            "hooks/pre-commit",
            "sandbox.writable",
        ),
        ("OSError: [Errno 30] Read-only file system: 'a.txt'", "outside the workspace", "sandbox.writable"),
        ("Error: EROFS: read-only file system, open '/etc/a'", "/etc/a", "sandbox.writable"),
        ("mv: cannot move '.git/hooks' to 'x': Device or resource busy", ".git/hooks", "sandbox.writable"),
        ("cat: /home/me/.aws/config: No such file or directory", "~/.aws", "sandbox.readable"),
        ("PermissionError: [Errno 13] Permission denied: '/home/me/.aws/config'", "~/.aws", "sandbox.readable"),
        (r'{"output": "ok\nls: cannot open \"/home/me/.aws/x\": Permission denied\n"}', "~/.aws", "sandbox.readable"),
        (
            "curl: (7) Failed to connect to localhost port 5432 after 0 ms: Couldn't connect to server",
            "5432",
            "sandbox.ports",
        ),
        (
            'connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused',
            "5432",
            "sandbox.ports",
        ),
        (r'{"id":"a","output":"cat: /home/me/.aws/x: Permission denied\n"}', "~/.aws", "sandbox.readable"),
        ('{"output":"cat: /home/me/.aws/x: Permission denied","code":1}', "~/.aws", "sandbox.readable"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "5432", "sandbox.ports"),
        ("Error: connect ECONNREFUSED 127.0.0.1:4101", "4101", "no policy key"),
        ("sh: cannot create .git/hooks/a/b: Read-only file system", "hooks/a/b", "add ./.git/hooks to"),
        ("cat: /home/me/.aws/sso/a: Permission denied", "~/.aws", "add ~/.aws to"),
        ("OSError: [Errno 101] Network is unreachable", "no network", "HTTPS_PROXY"),
    ],
)
def test_a_refusal_is_found_with_the_key_that_would_allow_it(printed, named, key):
    (block,) = blocks_in(f"Starting\n{printed}\n{printed}\nDone", SANDBOX)

    assert named in block
    assert key in block


@pytest.mark.parametrize(
    "printed",
    [
        "cat: missing.txt: No such file or directory",
        "/bin/bash: line 1: ./run.sh: Permission denied",
        "cat: /etc/missing: No such file or directory",
        "git@example.com: Permission denied (publickey).",
        "A Read-only file system is one that cannot be written.",
        "Error: connect ECONNREFUSED 127.0.0.1:6379",
    ],
)
def test_an_ordinary_error_is_not_blamed_on_the_sandbox(printed):
    assert blocks_in(printed, SANDBOX) == []
