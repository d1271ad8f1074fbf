"""Errors whose message is written for the user: it names the thing, the cause and the next step."""


class NewspostsError(Exception):
    exit_status = 1


class Refused(NewspostsError):
    """A request that the rules do not allow."""


class BadUsage(NewspostsError):
    """A bad config file or argument."""

    exit_status = 2


class Outage(NewspostsError):
    """A service is unusable for now. The work that needed it stays queued."""
