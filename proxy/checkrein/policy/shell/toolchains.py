"""What the variables and commands of development tools usually stand for."""

import re

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import INSTALLED, LISTED, PORT, SET_CLOSE, SET_OPEN, STAR, UNKNOWN
from checkrein.policy.shell.expansion import NUMBER

_FOLDER = f"/{INSTALLED}"
_NAME = f"{SET_OPEN}a-zA-Z0-9_{SET_CLOSE}{STAR}"  # One word, which is no option.
_HASH = f"{SET_OPEN}0-9a-f{SET_CLOSE}" * 4 + STAR

_FOLDER_VARIABLES = """
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT UV_PROJECT_ENVIRONMENT UV_CACHE_DIR PIP_CACHE_DIR JAVA_HOME JDK_HOME
    GRAALVM_HOME MAVEN_HOME M2_HOME GRADLE_HOME KOTLIN_HOME SCALA_HOME SPARK_HOME CATALINA_HOME SDKMAN_DIR
    ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_HOME FLUTTER_ROOT GOPATH GOROOT GOBIN GOMODCACHE GOCACHE RUSTUP_HOME
    CARGO_TARGET_DIR NVM_DIR NVM_BIN PNPM_HOME BUN_INSTALL DENO_DIR VOLTA_HOME GEM_HOME RBENV_ROOT ASDF_DIR
    DOTNET_ROOT CUDA_HOME CUDA_PATH VCPKG_ROOT HOMEBREW_PREFIX SDKROOT EMSDK IDF_PATH
"""
# These hold credentials too, so they keep the names by which rules know them.
_IN_HOME = {
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
}
_VARIABLES = {
    **dict.fromkeys(_FOLDER_VARIABLES.split(), _FOLDER),
    **{name: f"{_FOLDER}/{folder}" for name, folder in _IN_HOME.items()},
    **dict.fromkeys(["TMP", "TEMP", "RUNNER_TEMP"], "/tmp"),
    **dict.fromkeys(["USER", "LOGNAME", "HOSTNAME", "OSTYPE"], _NAME),
}
_DEFAULTS = {"GOPATH": "go", "NVM_DIR": ".nvm", "PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", **_IN_HOME}
_PORT_VARIABLE = lazy_regex(r"(\w+_|PG)?PORT(_\w+)?|port")
_PROGRAM_VARIABLES = {name: name.lower() for name in ("PYTHON", "PIP", "NODE", "NPM", "GO", "CARGO", "MAKE", "CC")} | {
    "CXX": "c++"
}
# A variable is followed as a command's name only if it holds one of these.
_BUILD_TOOL = lazy_regex(
    r"(python|pypy|pip|gcc|g\+\+|clang|clang\+\+)[-\d.]*|pytest|ruff|mypy|black|tox|uv|poetry|node|npm|npx|pnpm|yarn|bun"
    r"|tsc|jest|vitest|eslint|prettier|go|cargo|rustc|java|javac|mvnw?|gradlew?|ruby|bundle|php|dotnet|cc|c\+\+|c?make"
)

_MODULE_PATH = (
    r"(import\ [\w., ]+;\ ?)+print\(((os\.path\.dirname\()?[\w.]+\.(__file__|__path__\[0\])\)?|sys\.(base_)?prefix"
    r"|site\.getsitepackages\(\)\[0\]|sysconfig\.get_paths?\((\)\[)?['\"]\w+['\"][\])]|\w+\.get_include\(\)"
    r"|inspect\.get(source)?file\([\w.]+\))\)"
)
_SECOND_FIELD = r"\{\ ?print\ \$2\ ?\}"
_LOCATION = (
    rf"(grep\ \^?Location:?\ \|\ (cut\ -d\ +-f\ ?2|awk\ {_SECOND_FIELD})|awk\ /\^?Location:?/\ ?{_SECOND_FIELD})"
)
_OUTPUTS = {
    _FOLDER: rf"""
        go\ env\ GO(PATH|ROOT|BIN|MODCACHE|CACHE) | go\ list(\ -m)?\ -f\ \{{\{{\ ?\.Dir\ ?\}}\}}\ [\w./@-]+
        | (npm|pnpm)\ ((root|bin|prefix)\ (-g|--global)|-g\ (root|bin|prefix)|config\ get\ (prefix|cache)|store\ path)
        | yarn\ (global\ (bin|dir)|cache\ dir) | node\ -p\ require\.resolve\(['"][\w@][\w/-]*(/package\.json)?['"]\)
        | poetry\ env\ info\ (-p|--path) | pipenv\ --venv | hatch\ env\ find | conda\ info\ --base | pip3?\ cache\ dir
        | uv\ (cache|tool|python)\ dir | (pyenv|rbenv|nodenv)\ (root|prefix) | (asdf|mise)\ where\ [\w@.-]+
        | python[\d.]*\ -m\ site\ --user-site
        | rustc\ --print[\ =]sysroot | brew\ --(prefix|cellar)(\ [\w@.+-]+)? | xcode-select\ (-p|--print-path)
        | xcrun\ --show-sdk-path | java_home(\ -v\ [\d.]+)? | (bundle\ exec\ )?gem\ env(ironment)?\ (gemdir|home)
        | (uv\ |python[\d.]*\ -m\ )?pip3?\ show\ [\w.-]+\ \|\ {_LOCATION}
        | bundle\ ((show|info\ --path)\ [\w-]+|info\ [\w-]+\ --path)
        | (llvm-config|pg_config|python[\d.]*-config)\ --(prefix|\w+dir)
        | pkg-config\ --variable[\ =](prefix|includedir|libdir)\ \w[\w.+-]* | opam\ var\ (prefix|lib|bin|share)
        | swift\ build(\ -c\ \w+)?\ --show-bin-path | stack\ path\ --(local-install-root|dist-dir)
        | bazel(isk)?\ info\ (bazel-(bin|testlogs)|output_(base|path)|execution_root)
    """,
    f"{_FOLDER}/lib/{LISTED}": rf"""
        ((uv|poetry)\ run\ )?python[\d.]*\ -c\ {_MODULE_PATH}
        | (bundle\ exec\ )?gem\ (which|contents)\ \w[\w/-]*(\ \|\ (grep\ \w[\w./-]*|head\ -(n\ ?)?\d+))*
    """,
    f"{_FOLDER}/bin/python": r"""
        python[\d.]*\ -c\ import\ sys;\ ?print\(sys\.executable\) | uv\ python\ find(\ [\d.]+)?
        | pyenv\ which\ python[\d.]* | poetry\ env\ info\ (-e|--executable)
    """,
    _HASH: r"""
        git\ (rev-parse(\ --short(=\d+)?|\ --verify)*|merge-base(\ --fork-point)?)(\ \w[\w./~^-]*){1,2}
        | git\ (rev-list|log(\ -n?\ ?\d+)?\ --(format=|pretty=(format:)?)%[hH])
          (\ (-n?\ ?\d+|--reverse|--no-merges|--|\w[\w./~^-]*))*(\ \|\ (head|tail)\ -(n\ ?)?\d+)?
    """,
    _NAME: r"""
        whoami | id\ -[ug]n | hostname(\ -s)? | uname(\ -[smr])? | arch | uuidgen | go\ env\ GO(OS|ARCH)
        | git\ (branch\ --show-current|(rev-parse\ --abbrev-ref|symbolic-ref\ --short)\ HEAD)
        | git\ describe(\ --(tags|always|dirty|abbrev=\d+))*
    """,
    NUMBER: r"""
        id\ -[ug] | nproc\ --all | getconf\ _NPROCESSORS_ONLN | sysctl\ -n\ hw\.\w*cpu | shuf\ -i\ \d+-\d+\ -n\ ?1
        | date(\ -u)?\ (\+%[sYymdHMSFT][%\w:.-]*|-I\w*) | git\ rev-list\ --count\ [\w./~^-]+
    """,
    UNKNOWN + PORT: r"""
        (cat|jq|grep|docker|kubectl)\ (.*[^a-zA-Z])?(?i:(node)?port)([^a-zA-Z].*)?(\ \|\ .*)?
        | python[\d.]*\ -c\ import\ socket.*print\(\w+\.getsockname\(\)\[1\]\)(;\ ?\w+\.close\(\))?
    """,
}
_COMPILED_OUTPUTS = [(lazy_regex(command, re.VERBOSE), output) for output, command in _OUTPUTS.items()]

# What these print sets up a shell for a toolchain, as sourcing a virtual environment's `activate` does.
_SETUP = lazy_regex(
    r"""
      (pyenv|rbenv|nodenv|goenv|jenv|plenv|phpenv)\ (virtualenv-)?init(\ (-|--path|--no-rehash|bash|zsh))*
    | (fnm|opam|mise|rtx)\ (config\ )?env(\ (--[\w-]+(=[\w.]+)?|-s|bash|zsh))*
    | (mise|rtx)\ (activate|hook-env)(\ (--shims|-s|bash|zsh))* | direnv\ (hook|export)\ (bash|zsh)
    | brew\ shellenv(\ (bash|zsh))? | conda\ shell\.(bash|zsh|posix)\ (hook|activate(\ [\w.-]+)?)
    | (micro)?mamba\ shell\ hook(\ (-s|--shell)[\ =](bash|zsh|posix))? | pixi\ shell-hook | devbox\ shellenv
    | poetry\ env\ activate | pdm\ venv\ activate(\ [\w-]+)? | luarocks\ path(\ --bin)? | ssh-agent(\ -s)?
    | minikube(\ -p\ [\w-]+)?\ docker-env(\ -u)? | (starship|zoxide)\ init\ (bash|zsh) | dircolors(\ -b)?
    | (kubectl|helm|gh|docker|npm)\ completion(\ -s)?(\ (bash|zsh))?
    """,
    re.VERBOSE,
)


def usual_value(variable: str) -> str:
    """Of a variable that comes from the agent's environment."""
    return NUMBER if _PORT_VARIABLE.fullmatch(variable) else _VARIABLES.get(variable, UNKNOWN)


def is_usual_default(variable: str, default: str) -> bool:
    """As in `${GOPATH:-$HOME/go}`."""
    return variable in _DEFAULTS and default in (f"{home}/{_DEFAULTS[variable]}" for home in ("~", "$HOME", "${HOME}"))


def usual_program(variable: str) -> str:
    return _PROGRAM_VARIABLES.get(variable, "")


def is_build_tool(path: str) -> bool:
    return bool(_BUILD_TOOL.fullmatch(path.rpartition("/")[2]))


def moves_a_toolchain(variable: str) -> bool:
    """Whether setting it can change what `go env GOPATH` or `npm root -g` prints."""
    return _VARIABLES.get(variable, "").startswith(_FOLDER) or variable.lower().startswith(
        ("npm_config_", "pythonuser")
    )


def usual_output(pipeline: list[list[str]]) -> str:
    if (
        len(pipeline) > 5
        or any("|" in word for words in pipeline for word in words)
        or not all(map(_as_line, pipeline))
    ):
        return UNKNOWN
    line = " | ".join(map(_as_line, pipeline))
    return next((output for command, output in _COMPILED_OUTPUTS if command.fullmatch(line)), UNKNOWN)


def prints_shell_setup(words: list[str]) -> bool:
    return bool(_SETUP.fullmatch(_as_line(words)))


def _as_line(words: list[str]) -> str:
    """With the program's bare name, if it is installed and not some file of the agent's. Empty if it is too long."""
    program = re.sub(r"^(?!/tmp/)[^.].*/(s?bin|libexec|condabin)/|^\.?v?env/bin/", "", words[0][:300])
    line = " ".join([program, *words[1:]])
    return line if len(line) <= 300 else ""
