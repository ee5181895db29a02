"""The command-line agents, headless, as `make test-agents` installs them."""

import json
import os
import shutil
from pathlib import Path

from tests.agents.manual import snippet
from tests.agents.offline import is_offline
from tests.support.provider import call, compaction, custom_call, namespaced

from .client import Client

INSTALLED = Path(__file__).parents[3] / ".agents/node_modules/.bin"
SUMMARY = "The story so far."


class Program(Client):
    """`read`, `write` and `edit` give the calls to its file tools."""

    tells_session = True

    def __init__(self, folder):
        assert is_offline(), "These agents contact their makers. Run them with `make test-agents`."
        super().__init__(folder)
        # Node alone, because the folder that it is in may hold the developer's own agents.
        (programs := folder / "bin").mkdir()
        (programs / "node").symlink_to(shutil.which("node"))
        self.environment["PATH"] = os.pathsep.join([str(programs), os.defpath])

    def run(self, prompt):
        return self.spawn(self.command(prompt))

    def resume(self, prompt):
        return self.spawn(self.command(prompt, resumes=True))

    def configure(self, path, content):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(content, "utf-8")

    def path(self, name):
        return str(self.workspace / name)


class ClaudeCode(Program):
    title = "Claude Code"
    allowed_tools = "Bash"

    def __init__(self, folder):
        super().__init__(folder)
        quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"]
        self.environment |= dict.fromkeys(quiet, "1") | {"CLAUDE_CODE_TMPDIR": self.environment["TMPDIR"]}

    def command(self, prompt, resumes=False):
        permissions = ["--permission-mode", "acceptEdits", "--allowedTools", self.allowed_tools]
        return [INSTALLED / "claude", "-p", prompt, *["--continue"] * resumes, *permissions]

    def side_reply(self, request):
        if b"Write the title in" in request.body or b"[SUGGESTION MODE" in request.body:
            return "Files"
        return f"<summary>{SUMMARY}</summary>" if b"create a detailed summary of the" in request.body else None

    def shell(self, command):
        return call("Bash", command=command)

    def delegate(self, task):
        return [call("Agent", description="Help", prompt=task, run_in_background=False)]

    def read(self, name):
        return call("Read", file_path=self.path(name))

    def write(self, name, content):
        return call("Write", file_path=self.path(name), content=content)

    def edit(self, name, old, new):
        return call("Edit", file_path=self.path(name), old_string=old, new_string=new)


class ClaudeCodeOnBedrock(ClaudeCode):
    """It has no AWS credentials, and leaves signing to the proxy."""

    def __init__(self, folder):
        super().__init__(folder)
        del self.environment["ANTHROPIC_API_KEY"]
        self.environment |= {
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
            "ANTHROPIC_MODEL": "us.anthropic.claude-sonnet-4-6",
            "AWS_REGION": "us-west-2",
        }

    def sign_as(self, key_id):
        """It then starts by asking two models for one token each, to see whether it may use them."""
        del self.environment["CLAUDE_CODE_SKIP_BEDROCK_AUTH"]
        self.environment |= {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": "dummy-agent-secret"}

    def side_reply(self, request):
        return "Yes" if request.json["max_tokens"] == 1 else super().side_reply(request)

    def point_at(self, url):
        self.environment["ANTHROPIC_BEDROCK_BASE_URL"] = url


class Codex(Program):
    """With its default model, which reaches its tools through JavaScript."""

    title = "Codex"
    options = ()
    settings = """
check_for_update_on_startup = false
analytics.enabled = false
approval_policy = "never"
sandbox_mode = "workspace-write"
sandbox_workspace_write.exclude_slash_tmp = true
"""

    def __init__(self, folder):
        super().__init__(folder)
        self.environment["CODEX_API_KEY"] = "dummy"
        self.configure(".codex/config.toml", self.settings)

    def point_at(self, url):
        self.configure(".codex/config.toml", self.settings + snippet(self.title, url))

    def command(self, prompt, resumes=False):
        options = ["--skip-git-repo-check", *self.options, *["resume", "--last"] * resumes]
        return [INSTALLED / "codex", "exec", *options, prompt]

    def side_reply(self, request):
        if b"single-line task title" in request.body:
            return '{"title": "Make files"}'
        return compaction(SUMMARY) if request.json["input"][-1]["type"] == "compaction_trigger" else None

    def script(self, tool, argument):
        return custom_call("exec", f"text(await tools.{tool}({json.dumps(argument)}))")

    def shell(self, command):
        return self.script("exec_command", {"cmd": command})

    def delegate(self, task):
        calls = [call("spawn_agent", task_name="help", message=task, fork_turns="none"), call("wait_agent")]
        return [namespaced("collaboration", each) for each in calls]

    def read(self, name):
        return self.shell(f"cat {name}")

    def write(self, name, content):
        return self.script("apply_patch", patch_adding(name, content))

    def edit(self, name, old, new):
        return self.script("apply_patch", patch_changing(name, old, new))


class GeminiCli(Program):
    title = "Gemini CLI"
    model = "gemini-2.5-flash"
    tells_session = False

    def __init__(self, folder):
        super().__init__(folder)
        self.environment |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.configure(".gemini/settings.json", json.dumps(settings))

    def command(self, prompt, resumes=False):
        options = ["--model", self.model, "--approval-mode", "yolo", *["--resume", "latest"] * resumes]
        return [INSTALLED / "gemini", *options, "-p", prompt]

    def side_reply(self, request):
        if "responseJsonSchema" in request.json["generationConfig"]:
            return json.dumps({"complexity_reasoning": "Easy.", "complexity_score": 1})
        has_tools = any(each.get("functionDeclarations") for each in request.json.get("tools", []))
        return None if has_tools else f"<state_snapshot>{SUMMARY}</state_snapshot>"

    def shell(self, command):
        return call("run_shell_command", command=command)

    def delegate(self, task):
        return [call("invoke_agent", agent_name="generalist", prompt=task)]

    def report(self, text):
        return call("complete_task", result={"response": text})

    def read(self, name):
        return call("read_file", file_path=name)

    def write(self, name, content):
        return call("write_file", file_path=name, content=content)

    def edit(self, name, old, new):
        return call("replace", file_path=name, old_string=old, new_string=new, instruction="Reword it.")


class OpenCode(Program):
    title = "OpenCode"
    model = "anthropic/claude-sonnet-4-6"
    side_requests = 1

    def __init__(self, folder):
        super().__init__(folder)
        quiet = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
        self.environment |= {f"OPENCODE_DISABLE_{each}": "1" for each in quiet}
        self.environment["GOOGLE_GENERATIVE_AI_API_KEY"] = "dummy"

    def point_at(self, url):
        self.configure(".config/opencode/opencode.json", snippet(self.title, url))

    def command(self, prompt, resumes=False):
        return [INSTALLED / "opencode", "run", "--model", self.model, *["--continue"] * resumes, prompt]

    def side_reply(self, request):
        return None if request.json.get("tools") else SUMMARY

    def shell(self, command):
        return call("bash", command=command)

    def delegate(self, task):
        return [call("task", description="Help", prompt=task, subagent_type="general")]

    def read(self, name):
        return call("read", filePath=self.path(name))

    def write(self, name, content):
        return call("write", filePath=self.path(name), content=content)

    def edit(self, name, old, new):
        return call("edit", filePath=self.path(name), oldString=old, newString=new)


class OpenCodeOnOpenAI(OpenCode):
    """GPT models get a patch tool in place of `write` and `edit`."""

    model = "openai/gpt-5.4"

    def write(self, name, content):
        return call("apply_patch", patchText=patch_adding(name, content))

    def edit(self, name, old, new):
        return call("apply_patch", patchText=patch_changing(name, old, new))


class OpenCodeOnGoogle(OpenCode):
    model = "google/gemini-2.5-flash"


class OpenCodeOnChat(OpenCode):
    model = "local/my-model"


def patch_adding(name, content):
    return f"*** Begin Patch\n*** Add File: {name}\n+{content}\n*** End Patch"


def patch_changing(name, old, new):
    return f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch"
