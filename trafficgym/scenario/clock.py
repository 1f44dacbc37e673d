"""Times of day, as people write them."""

import re

from trafficgym.scenario.errors import ScenarioError

DAY = 86_400.0  # s
_TIME = re.compile(
    r"(\d\d?)(?:[:.h]?([0-5]\d)(?::([0-5]\d)(?:\.0+)?)?)?\s*(?:([ap])\.?m\.?)?", re.I
)


def time_of_day(text: str) -> float:
    """Seconds from midnight, of `7:15`, `07:15:00`, `0715` or `7:15 PM`."""
    match = _TIME.fullmatch(text.strip())
    if match and (match[2] or match[4]):
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
        is_valid = 1 <= hours <= 12 if match[4] else 60 * hours + minutes <= 24 * 60
        if is_valid:
            hours = hours % 12 + 12 * (match[4].lower() == "p") if match[4] else hours
            return 3600.0 * hours + 60 * minutes + seconds
    raise ScenarioError(f"{text[:40]!r} is not a time of day such as 7:15, 0715 or 7:15 AM")
