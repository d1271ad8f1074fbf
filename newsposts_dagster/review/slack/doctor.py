"""Whether Slack is ready for review."""

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.review.settings import ReviewSettings


def examine_slack(settings: ReviewSettings) -> list[Diagnosis]:
    if settings.slack is None:
        return [Diagnosis("slack", "ok", "not set up, so editors use newsposts review")]
    slack = Slack(settings.slack)
    try:
        me = slack.call("auth.test")
        slack.call("conversations.history", channel=settings.slack.channel, limit=1)
        scopes = slack.scopes()
    except SlackError as error:
        return [Diagnosis("slack", "broken", str(error))]
    found = [Diagnosis("slack", "ok", f"signed in as {me.get('user')}, and can read the review channel")]
    if scopes is not None and "files:write" not in scopes:
        advice = "cards cannot show a post's image; give the app the scope files:write, and reinstall it"
        found.append(Diagnosis("slack images", "warning", advice))
    if scopes is not None and "files:read" not in scopes:
        advice = (
            "a post that is composed in Slack cannot have images; give the app the scope files:read, and reinstall it"
        )
        found.append(Diagnosis("slack uploads", "warning", advice))
    if not any(editor.slack for editor in settings.editors):
        found.append(Diagnosis("slack editors", "broken", "no editor has a `slack` id, so no reaction will count"))
    if settings.slack.app_token:
        try:
            slack.socket_url()
            found.append(Diagnosis("slack buttons", "ok", "the app token works; buttons answer while `up` runs"))
        except SlackError as error:
            found.append(Diagnosis("slack buttons", "broken", str(error)))
    try:
        if not slack.call("conversations.info", channel=settings.slack.channel)["channel"].get("is_private"):
            advice = "it is public, so anyone in the workspace can read unapproved drafts; use a private channel"
            found.append(Diagnosis("slack review channel", "warning", advice))
    except SlackError as error:
        found.append(Diagnosis("slack review channel", "warning", f"cannot tell whether it is public ({error})"))
    return found
