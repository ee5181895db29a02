"""A run's story, for `runs show` and the console.

It is told from events as the admin API gives them, from any release, and with no I/O. Each event's own words come
from `narration`, which the log uses too.
"""

from checkrein.telemetry.story.lines import tell_story
from checkrein.telemetry.story.summary import summarise

__all__ = ["summarise", "tell_story"]
