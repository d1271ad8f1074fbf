"""Every platform's fake, by the kind of its channel. A new one here inherits the contract suite and the campaign."""

from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.facebook import FakeFacebook
from newsposts_dagster_tests.fakes.git_host import FakeGitHost
from newsposts_dagster_tests.fakes.linkedin import FakeLinkedIn
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.wordpress import FakeWordPress
from newsposts_dagster_tests.fakes.x import FakeX

PLATFORMS = {
    "bluesky": FakeBluesky,
    "facebook": FakeFacebook,
    "linkedin": FakeLinkedIn,
    "mastodon": FakeMastodon,
    "site": FakeGitHost,
    "wordpress": FakeWordPress,
    "x": FakeX,
}
