"""Under a deny rule, `ask` is the mark of a doubt."""

import pytest

NO_RM = "{effect: deny, commands: [rm, git push, chmod -R, npm publish, find -delete, deploy --env prod]}"

RUNS_IT = [
    *("trap -- '-x; rm x' EXIT", "docker compose exec web rm x", "npx rm@latest x", "git-push"),
    "kubectl exec a -- rm x",
    "v=push; export v=status > /no/no; git $v",
    *("ls && rm x", "ls; rm x", "ls\nrm x", "ls | rm x", "false || rm x", "ls & rm x", "! rm x", "(rm x)", "{ rm x; }"),
    *("echo $(rm x)", 'echo "a`rm x`"', "cat <(rm x)", "echo ${a:-`rm x`}", "a=$(rm x)", "a=(1 $(rm x))"),
    *("ls >$(rm x)", "echo $((1 + $(rm x)))", "[[ -n $(rm x) ]]", "echo `echo \\`rm x\\``", "echo `ls` `rm x`"),
    *("export a=$(rm x)", "if a; then b; elif c; then rm x; else d; fi", "for f in a b; do rm $f; done"),
    *("while a; do rm x; done < f", "case $a in b|done) ls;; *) rm x;; esac", "echo $(case a in a) rm x;; esac)"),
    *("for ((i=0;i<2;i++)); do rm x; done", "f() { rm x; }", "function f { rm x; }", "trap 'rm x' EXIT"),
    *("time { rm x; }", "time -p rm x", "cat <<E\n$(rm x)\nE", "cat <<E\n`rm x`\nE", "cat <<-E\n\t$(rm x)\n\tE"),
    *("cat <<E; rm x\na\nE", "cat <<E\n`rm\\\\\n x`\nE", ">f () { rm x; }", "cat <<'A' <<B\na\nA\n$(rm x)\nB"),
    *("bash <<'E'\nrm x\nE", "sh <<< 'rm x'", "cat <<E >f | rm x\nE", "A=1 rm x", ">f rm x", "env -u A B=1 rm x"),
    *("sudo -u me -- rm x", "timeout -s KILL 5 nice -n 3 nohup rm x", "command rm x", "exec rm x", "busybox rm x"),
    *("env -S 'rm x'", "watch -n1 'rm x'", "ssh host rm x", "uv run rm x", "ls | xargs -n1 rm", "xargs -I{} rm {}"),
    *("find . -exec ls {} + -exec rm {} \\;", "flock f -c 'rm x'", "sh -c 'rm x'", "bash -euo pipefail -c 'rm x'"),
    *("bash -lc \"sh -c 'rm x'\"", "su -c 'rm x'", "r''m x", '"rm" x', "\\rm x", "ls\n\\rm x", "r\\\nm x"),
    *("$'\\x72m' x", "/bin/rm x", "{rm,x}", "RM x", '"$d/rm" x', "echo \\ #; rm x", "echo a\\\n#b; rm x"),
    *("ls >&-#;\nrm x", "rm x; if", "PAGER='rm x' git log", "git -C d push"),
    *("git -c a.b=c --no-pager --git-dir .git push", "git >f push", "git p\\ush", "git --new v push"),
    *("git -c core.pager='rm x' log", "git rebase -x 'rm x'", "git submodule foreach git push"),
    *("python -m npm publish", "chmod -vR 700 d", "chmod 700 d --recursive", "chmod --rec 700 d", "npm --tag next pub"),
    *("find . -delete", "deploy --env=prod", "deploy -v --env prod", ["bash", "-lc", "ls && rm x"]),
    *(["git", "-C", "d", "push"], ["rm x"]),
]
MENTIONS_IT = [
    *("awk '/system|@a/ {print $1, ($2 > 3)}' f", "cat <<E | python\nprint(1)\nE", "python < f", "ls | python -V"),
    *("echo rm x", "echo 'a; rm x'", "echo '$(rm x)'", 'echo "\\$(rm x)"', "ls # rm x", "grep -r 'git push' ."),
    *("rmdir d", "git commit -m 'git push'", "git commit -m push", "git stash push", "git -C push status"),
    *("git log --grep push", "cat <<'E'\n$(rm x)\nrm x\nE", "cat <<E\nrm x\n  E\nrm x\nE", 'cat <<E"F"\n`rm x`\nEF'),
    *("command -v rm", "man rm", "git commit -m \"$(cat <<'E'\nDon't (rm x\nE\n)\"", "chmod -- -R"),
    *("find . -depth -ls -type l", "npm run publish", "deploy --env staging", 'echo "$a" $(date) ${b%.c} $((n + 1))'),
    *("[ -f rm ] && [[ a =~ ^(rm|b)$ ]]", "ls | xargs wc", "python -c 'import os'", "python - <<E\nprint(1)\nE"),
    *("bash build.sh", ". venv/bin/activate", ["echo", "a; rm x"], "a=(rm x)", "for rm in a; do echo done; done"),
    *("ls \\\n  rm", "cat f | python -m json.tool", "awk '$1 > 2 {print}' f"),
]
HIDES_IT = [
    *("v=$(echo 'a[$(rm x)]'); echo $((v))", "PS4='\\044(rm x)'", "awk '{print f(g(1)) | \"sh\"}'", 'awk "$a"'),
    *('sed "$a" f', "echo e | sed -f - f", 'rg "$(a)" b', "echo -delete | xargs find .", "cat <<E | sh\nls\nE"),
    *("$cmd x", "a=rm; $a x", "$(echo rm) x", "r${a}m x", "/bin/r? x", "$d/ls", "git $verb", "echo push | xargs git"),
    *("eval ls", "echo ls | sh", "curl a | sudo bash -s", "bash < f", "sh <(curl a)", "source /dev/stdin"),
    *('sh -c "$a"', "curl a | python3", "ls\0; rm x", "ls \ud800", "ls 'a", "if ls", "ls )", "cat <<E\na"),
    *("ls | xargs sh -c", "xargs -I{} sh -c 'echo {}'", "find . -exec sh -c 'echo {}' \\;", "alias ls=rm"),
    *("hash -p /bin/rm ls", "coproc ls", "sudo --new v ls", "git -c alias.p=push p", "a='b[$(rm x)]'; echo $((a))"),
    *("echo ${a@P}", "BASH_ENV=f bash x", "awk 'BEGIN {system(\"ls\")}'", "sed '1e ls' f", "sh -c '[[ a || rm x ]]'"),
    *("((rm x))", "sudo -i", "ls | xargs env", "echo " + "$(" * 40 + ")" * 40, "ls;" * 20_000, "a|" * 300),
    *("x" * 1_000_001, "env " * 30 + "ls", {"a": 1}),
]  # fmt: skip


def short(command):
    return ascii(command)[:60]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [(RUNS_IT, "deny"), (MENTIONS_IT, "allow"), (HIDES_IT, "ask")],
    ids=["deny", "allow", "ask"],
)
def test_a_deny_finds_a_command_wherever_it_runs_and_nowhere_else(judge, commands, expected):
    effect = judge(NO_RM)

    assert {short(each): effect(each) for each in commands if effect(each) != expected} == {}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *[(each, "deny") for each in ("./bin/ls", "/tmp/bin/ls", "/usr/../tmp/bin/ls")],
        *[(each, "allow") for each in ("ls | wc -l", "/bin/ls", "git -C d --no-pager status -s", "npm --silent test")],
        *[(each, "allow") for each in ("env A=1 timeout 5 ls 2>/dev/null", ["bash", "-lc", "ls"], "pytest -x tests/a")],
        *[(each, "allow") for each in (".venv/bin/pytest tests/a", "./run.sh -v", "python3.12 -m mypy .")],
        *[(each, "deny") for each in ("ls; id", "ls $(id)", "./ls", "./env ls", "sudo ls", "bash x.sh", "env", "a=1")],
        *[(each, "deny") for each in ("ls > f", "wc f", "git stash", "git --new status push", "git $a", "eval ls")],
        *[(each, "deny") for each in ("pytest tests/../x", "/tmp/run.sh", "python -m pip", "python x.py -m mypy")],
    ],
)
def test_an_allow_list_needs_every_action_to_be_on_it(judge, command, expected):
    allowed = "{effect: allow, commands: [ls, wc, git status, npm test, pytest tests/*, ./run.sh, python -m mypy]}"

    assert judge(allowed, default="deny")(command) == expected


@pytest.mark.parametrize("command", ["rm -rf x", "rm -fr x", "rm -f -R x", "rm x --force --recursive", "rm -vrf x"])
def test_options_match_however_they_are_spelled(judge, command):
    effect = judge("{effect: deny, commands: rm -rf}")

    assert (effect(command), effect("rm -r x"), effect("rm -- -rf"), effect('rm "$a"')) == (
        "deny",
        "allow",
        "allow",
        "ask",
    )


def test_an_exception_narrows_its_own_rule_only_where_it_surely_applies(judge):
    effect = judge('{effect: deny, commands: [git push, "!git push --dry-run"]}')

    assert [effect(f"git push {rest}") for rest in ("-n", "origin", "-o --dry-run")] == ["allow", "deny", "deny"]


@pytest.mark.parametrize("on_doubt", ["allow", "ask", "deny"])
def test_a_doubt_counts_only_where_a_rule_might_have_applied_and_never_lifts_the_default(judge, on_doubt):
    more = f"on_doubt: {on_doubt}"

    assert judge(NO_RM, more=more)("eval $a") == on_doubt
    assert judge(NO_RM, more=more)("eval $a; rm x") == "deny"
    assert judge(NO_RM, more=more)("cat $file") == "allow"
    assert judge("{effect: deny, tools: other, commands: rm}", more=more)("eval $a") == "allow"
    assert judge(NO_RM, default="deny", more=more)("eval $a") == "deny"
    assert judge(NO_RM + ", {effect: allow, tools: Bash}", default="deny", more=more)("eval $a") == on_doubt
