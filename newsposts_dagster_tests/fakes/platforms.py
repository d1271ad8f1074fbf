"""Every platform's fake, by the kind of its channel. A new one here inherits the contract suite and the campaign."""

from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.discord import FakeDiscord, FakeDiscordWebhook
from newsposts_dagster_tests.fakes.facebook import FakeFacebook
from newsposts_dagster_tests.fakes.facebook_video import FakeFacebookVideo
from newsposts_dagster_tests.fakes.git_host import FakeGitHost
from newsposts_dagster_tests.fakes.instagram import FakeInstagram
from newsposts_dagster_tests.fakes.linkedin import FakeLinkedIn
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.telegram import FakeTelegram
from newsposts_dagster_tests.fakes.threads import FakeThreads
from newsposts_dagster_tests.fakes.webhook import FakeReceiver
from newsposts_dagster_tests.fakes.wordpress import FakeWordPress
from newsposts_dagster_tests.fakes.x import FakeX
from newsposts_dagster_tests.fakes.youtube import FakeYouTube

PLATFORMS = {
    "bluesky": FakeBluesky,
    "discord": FakeDiscord,
    "discord-webhook": FakeDiscordWebhook,
    "facebook": FakeFacebook,
    "facebook-video": FakeFacebookVideo,
    "instagram": FakeInstagram,
    "linkedin": FakeLinkedIn,
    "mastodon": FakeMastodon,
    "site": FakeGitHost,
    "telegram": FakeTelegram,
    "threads": FakeThreads,
    "webhook": FakeReceiver,
    "wordpress": FakeWordPress,
    "x": FakeX,
    "youtube": FakeYouTube,
}
