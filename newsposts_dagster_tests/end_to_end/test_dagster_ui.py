"""What a data engineer sees, in a real browser."""

from urllib.parse import quote

from playwright.sync_api import expect

from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import eventually
from newsposts_dagster_tests.running import Up

expect.set_options(timeout=60_000)


def test_lineage_a_backfill_and_a_failed_check(room, site, model, mastodon, page, screenshot, tmp_path):
    site.publish("Council approves 12 buses")
    model.inject("POST", COMPLETIONS, answer(503), None)
    with Up(room.env, tmp_path / "up.log") as up:
        eventually(lambda: up.partitions("drafts")["numFailed"])
        room.sql("UPDATE run_failures SET failed_at = now() + interval '1 hour'")  # keeps the recovery sensor out of it
        hour = room.item("Council approves 12 buses").partition_key
        # A link from an alert asks for a sign-in, and then leads where it pointed.
        page.goto(f"{up.url}/assets/drafts?view=partitions&partition={hour}")
        screenshot("sign-in")
        page.get_by_label("paste the token").fill((room.path / "data/dagster.token").read_text())
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("Failed (1)")).to_be_visible()
        screenshot("partition-failed")

        model.heal()
        model.script = [{"toots": "Council approves 20 buses"}] * 2
        up.graphql(
            f"""mutation {{launchPartitionBackfill(backfillParams: {{
                    partitionNames: ["{hour}"], assetSelection: [{{path: ["drafts"]}}, {{path: ["review_requests"]}}]
                }}) {{__typename}}}}"""
        )
        eventually(lambda: up.partitions("review_requests")["numMaterialized"])
        page.reload()
        expect(page.get_by_text("Failed (0)")).to_be_visible()
        expect(page.get_by_text("Drafted 1 story").first).to_be_visible()
        screenshot("partition-backfilled")

        item = room.item("Council approves 12 buses").item_hash
        page.goto(f"{up.url}/assets/drafts?view=checks&checkDetail=grounding")
        expect(page.get_by_text(f"{item[:8]} toots").first).to_be_visible()
        screenshot("check-failed")

        room.decide(item)
        up.await_output("Published to toots")
        page.context.clear_cookies()
        answered = []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: answered.append(frame)))
        page.goto(up.dagster_link)
        for asset in (
            "raw_feed_items",
            "claimed_items",
            "near_duplic",
            "drafts",
            "review_requests",
            "decisions",
            "toots",
        ):
            expect(page.locator("svg", has_text=asset).first).to_be_visible()
        page.get_by_text("Hide navigation").click()
        page.wait_for_timeout(3000)
        screenshot("lineage")
        assert answered and "token" not in page.url

        # Another site's page gets nothing done, though this browser is signed in.
        stop = quote('mutation {stopRunningSchedule(id: "x") {__typename}}')
        other = f'<a href="{up.url}/graphql?query={stop}">Go</a>'
        page.route("**/other", lambda route: route.fulfill(body=other, content_type="text/html"))
        page.goto(f"{site.url}/other")
        page.get_by_role("link").click()
        expect(page.get_by_text("came from another site")).to_be_visible()
