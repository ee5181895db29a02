"""Keeping the policy in step with its files."""

import logging
import threading
import time
from collections.abc import Callable

from checkrein.core.yamlfile import FileError, read_source
from checkrein.policy.combining import CombinedPolicy
from checkrein.policy.loader import Sources, load_policy
from checkrein.policy.patterns.paths import Site

INTERVAL, SETTLING = 0.7, 0.3

Loader = Callable[[str, Sources, Site], CombinedPolicy]

log = logging.getLogger("checkrein.policies")


class PolicyWatcher:
    """Compares the files' bytes by their paths, which holds however an editor or Kubernetes swaps them."""

    def __init__(self, reference: str, site: Site, load: Loader = load_policy, sources: Sources | None = None) -> None:
        """With `sources`, it is loaded from those bytes and not from the disk."""
        self.reference, self._site, self._load = reference, site, load
        self._sources = self.loaded_from = dict(sources or {})
        self._policy = load(reference, self._sources, site)
        self._log_warnings()
        self.loaded_at, self.failed_at, self.error = time.time(), 0.0, ""
        self._stopped = threading.Event()

    @property
    def is_stale(self) -> bool:
        return self.failed_at > self.loaded_at

    def current(self) -> CombinedPolicy:
        return self._policy

    def start(self, on_load: Callable[[bool], None] = lambda loaded: None) -> None:
        threading.Thread(target=self._watch, args=[on_load], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def follow(self, sources: Sources) -> None:
        """In place of watching: load what another process has loaded."""
        if sources != self.loaded_from:
            self.loaded_from, self._policy = sources, self._load(self.reference, dict(sources), self._site)

    def _watch(self, on_load: Callable[[bool], None]) -> None:
        before = self._sources
        while not self._stopped.wait(INTERVAL if before == self._sources else SETTLING):
            now = self._read_sources()
            # Half a file can be a valid policy with its denials missing, so a change must hold still first.
            if now != self._sources and now == before:
                on_load(self._reload())
            before = now

    def _read_sources(self) -> Sources:
        sources: Sources = {}
        for path, loaded in self._sources.items():
            try:
                # A pipe, as from a shell's <(...), can be read only once.
                sources[path] = loaded if path.is_fifo() else read_source(path)
            except OSError:
                sources[path] = None
        return sources

    def _reload(self) -> bool:
        self._sources = {path: loaded for path, loaded in self._sources.items() if path.is_fifo()}
        try:
            self.loaded_from, self._policy = self._sources, self._load(self.reference, self._sources, self._site)
        except Exception as error:  # Whatever is wrong with this edit, the next one must still be seen.
            problems = str(error) if isinstance(error, FileError) else f"{self.reference}: {error!r}"
            self.error, self.failed_at = problems, time.time()
            for problem in problems.splitlines():
                log.error("policy not loaded, revision %s stays in force: %s", self._policy.revision, problem)
            return False
        self.loaded_at = time.time()
        log.info("policy reloaded: revision %s", self._policy.revision)
        self._log_warnings()
        return True

    def _log_warnings(self) -> None:
        for warning in self._policy.warnings:
            log.warning("policy warning: %s", warning)
