"""The provider, and each proxy as it is set up for the comparison."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from checkrein.upstream.translation import OFFLINE

from .processes import free_ports, python, serving

TOKEN = "sk-token-for-the-benchmark-0123456789"
CODING_AGENT = "include: pack:coding-agent\nworkspace: /srv/app"
# The Python that runs the proxy. Another checkout's measures that checkout under the same load.
PROXY_PYTHON = Path(os.environ.get("BENCH_PYTHON") or sys.executable).absolute()
LITELLM = Path(sys.prefix, "litellm-proxy")
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
_NGINX_CONFIG = """
daemon off; master_process off; pid {scratch}/pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; client_max_body_size 64m; client_body_buffer_size 1m;
  client_body_temp_path {scratch}; proxy_temp_path {scratch};
  fastcgi_temp_path {scratch}; uwsgi_temp_path {scratch}; scgi_temp_path {scratch};
  upstream provider {{ server 127.0.0.1:{provider}; keepalive 64; }}
  server {{
    listen 127.0.0.1:{port} backlog=2048;
    location / {{
      proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    }}
  }}
}}
"""


def provider():
    (port,) = free_ports(1)
    return serving(python("benchmarks.upstream", port), port)


def bare(provider):
    (port,) = free_ports(1)
    return serving(python("benchmarks.relay", port, provider.url), port)


@contextmanager
def checkrein(
    provider,
    policy=CODING_AGENT,
    store=None,
    upstream=None,
    sidecar=None,
    traces=True,
    python=None,
    workers=1,
    flags=(),
):
    port, admin_port = free_ports(2)
    with tempfile.TemporaryDirectory() as scratch:
        command = [python or PROXY_PYTHON, "-m", "checkrein", "serve", *flags]
        if policy is not None:
            (policy_file := Path(scratch, "policy.yaml")).write_text(f"version: 1\n{policy}\n")
            command += ["--policy", policy_file]
        command += ["--upstream", upstream or provider.url, *(["--sidecar", sidecar] if sidecar else [])]
        command += ["--port", port, "--admin-port", admin_port, "--store", store or Path(scratch, "bench.db")]
        command += ["--workers", workers] if workers > 1 else []
        env = {"CHECKREIN_ADMIN_TOKEN": TOKEN, "HOME": scratch, "XDG_DATA_HOME": scratch}
        if traces:  # Spans leave often enough to be charged to the round that made them.
            env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{provider.url}/otlp", "OTEL_BSP_SCHEDULE_DELAY": "1000"}
        with serving(command, port, admin_port, env) as server:
            yield server


@contextmanager
def nginx(provider):
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "nginx.conf")
        config.write_text(_NGINX_CONFIG.format(scratch=scratch, provider=provider.port, port=port))
        with serving([NGINX, "-p", scratch, "-e", "stderr", "-c", config], port) as server:
            yield server


def install_litellm():
    """Returns its version."""
    if not (LITELLM / "bin/litellm").exists():
        subprocess.run(python("venv", LITELLM), check=True)
        subprocess.run([LITELLM / "bin/pip", "install", "--quiet", "litellm[proxy]"], check=True)
    return next(LITELLM.glob("lib/*/site-packages/litellm-*.dist-info")).stem.partition("-")[2]


@contextmanager
def litellm(provider, models=None, guardrail=True):
    """`models` has litellm's model for each name that requests use."""
    (port,) = free_ports(1)
    address = {"api_base": f"{provider.url}/v1", "api_key": "none"}
    rules = [{"id": "no-deletes", "tool_name": "^delete_.*$", "decision": "deny"}]
    permission = {"guardrail": "tool_permission", "mode": "post_call", "default_on": True}
    permission |= {"rules": rules, "default_action": "allow"}
    settings = {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": model, **address}}
            for name, model in (models or {"gpt-5.4": "openai/gpt-5.4"}).items()
        ],
        "guardrails": [{"guardrail_name": "tools", "litellm_params": permission}] if guardrail else [],
        "general_settings": {"master_key": TOKEN},
    }
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "config.yaml")).write_text(json.dumps(settings))
        command = [LITELLM / "bin/litellm", "--config", config, "--host", "127.0.0.1", "--port", port]
        env = OFFLINE | {"HOME": scratch, "HTTPS_PROXY": provider.url}  # Whatever it might still fetch stays here.
        with serving([*command, "--telemetry", "False"], port, env=env, ready_path="/health/liveliness") as server:
            yield server
