"""The `review` and `slack` sections of the config."""

from datetime import datetime, timedelta

from pydantic import Field, model_validator

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.mail.settings import WithEmail, mailbox
from newsposts_dagster.clients.slack.api import SlackSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.general_settings import Editor
from newsposts_dagster.core.settings import invalid
from newsposts_dagster.rules.workload import ReviewRules


class ReviewSettings(ChannelSettings, WithEmail):
    review: ReviewRules = Field(default_factory=ReviewRules, description="How much editors are asked, and when.")
    slack: SlackSettings | None = Field(None, description="Leave it out to review at the desk or on the command line.")

    @property
    def mailed_editors(self) -> dict[str, str]:
        """The address of each editor who wants reviews by email."""
        return {
            editor.name: str(mailbox(editor.email)) for editor in self.editors if editor.email_reviews and editor.email
        }

    def deadline(self, grace: timedelta = timedelta(0)) -> datetime:
        """For a review that is asked now."""
        return self.review.deadline(self.zone, now(), grace)

    @model_validator(mode="after")
    def _someone_can_approve(self) -> "ReviewSettings":
        if self.channels and not self.editors:
            raise invalid("nobody could approve a post; add one, such as `editors: [{name: desk}]`", "editors")
        if self.channels and not self.with_role("editor"):
            raise invalid("nobody could approve a post, since all are writers; give one `role: editor`", "editors")
        if not self.review.timeout and all(channel.on_timeout == "skip" for channel in self.channels.values()):
            raise invalid("leaves no time to approve a post; to wait long, write it like 30d", "review", "timeout")
        return self

    @model_validator(mode="after")
    def _editors_can_be_mailed(self) -> "ReviewSettings":
        for index, editor in enumerate(self.editors):
            if editor.email is not None:
                try:
                    mailbox(editor.email)
                except ValueError as error:
                    raise invalid(str(error), "editors", index, "email") from None
            if editor.email_reviews and (lacking := self.lacking_to_mail(editor)):
                raise invalid(f"needs {lacking}", "editors", index, "email_reviews")
        return self

    def lacking_to_mail(self, editor: Editor) -> str:
        """In words, the settings without which this editor cannot be sent a link to the desk."""
        needs = {
            "the editor's `email` address": editor.email,
            "`public_url` (where editors reach the desk)": self.public_url,
            "an `email` section (how mail is sent)": self.email,
        }
        return " and ".join(words for words, given in needs.items() if not given)
