"""Settings whose effect another test reads, because it needs a scene of its own."""

_PRICED = "drafting/test_spending.py::test_a_cap_says_when_it_cannot_count_and_a_price_lets_it"
_MAILED = "actions/test_erase.py::test_nothing_names_an_erased_editor_and_the_trail_holds"
_ARTICLES = "drafting/test_articles.py::"
_VERIFIER = "drafting/test_verifier.py::"
_SOURCES = "ingest/test_source_kinds.py::"
_OWN_EDITORS = "newsrooms/test_isolation.py::test_an_editor_decides_only_in_their_own_newsrooms"
_RESERVED = "roles/test_needs.py::test_each_kind_of_rule_reserves_a_story_for_a_senior"
_EXAMPLES = (
    "drafting/test_examples.py::test_the_most_relevant_edits_are_shown_without_their_links_and_the_draft_records_them"
)
_JUDGED = "triage/test_duplicates.py::test_a_run_asks_no_more_than_its_limit"

ELSEWHERE = {
    "article_length": "drafting/test_reading.py::"
    "test_the_model_reads_the_article_up_to_a_cap_and_what_it_saw_is_stored",
    "articles.per_poll": f"{_ARTICLES}test_with_only_a_site_stories_wait_for_later_polls_and_launch_no_run",
    "articles.source_image": f"{_ARTICLES}test_the_sources_own_image_is_used_only_when_allowed",
    "channels.discord.crosspost": "channels/test_discord.py::test_a_post_stays_published_while_its_crosspost_waits",
    "channels.discord.webhook_url": "channels/test_discord.py::test_a_webhook_in_a_forum_keeps_to_its_thread",
    "channels.webhook.drops_repeats": "channels/test_webhook.py::test_a_receiver_that_drops_repeats_gets_it_again",
    "channels.facebook.check_public": "channels/test_facebook.py::test_a_restricted_page_can_do_without_the_check",
    "grounding": f"{_VERIFIER}test_it_can_be_turned_off_and_never_reads_a_headline_draft",
    "grounding.verify": f"{_VERIFIER}test_it_can_be_turned_off_and_never_reads_a_headline_draft",
    "grounding.model": f"{_VERIFIER}test_one_call_reads_every_channel_and_sees_nothing_of_the_writer",
    "channels.grace": "review/test_lapse.py::test_an_untouched_article_publishes_itself_after_the_grace_with_its_label",
    "channels.link_in": "drafting/test_headline_posts.py::test_the_link_goes_where_the_channel_says",
    "channels.template": "drafting/test_headline_posts.py::test_the_link_goes_where_the_channel_says",
    "channels.images": "actions/test_composing.py::test_a_channel_attaches_the_storys_image_in_place_of_its_link_card",
    "channels.mentions": "actions/test_composing.py::test_only_an_account_that_the_config_names_is_notified",
    "channels.thread": "drafting/test_threads.py::test_the_model_writes_up_to_the_most_that_the_channel_allows",
    "channels.link_to": "publishing/test_article_links.py::"
    "test_it_links_to_a_wordpress_article_and_never_to_another_post_with_its_slug",
    "channels.settle": "publishing/test_lost_replies.py::test_nothing_is_concluded_while_a_request_can_still_land",
    "channels.linkedin.token_expires": "channels/test_linkedin.py::"
    "test_an_old_version_and_an_ending_token_are_warned_of",
    "channels.wordpress.author": "channels/test_wordpress.py::test_a_post_gets_its_title_author_category_and_image",
    "desk.listen": "doors/desk/test_access.py::test_the_desk_listens_where_the_config_says",
    "duplicates.judge": _JUDGED,
    "duplicates.judge_limit": _JUDGED,
    "editors.email": _MAILED,
    "editors.email_reviews": _MAILED,
    "editors.newsrooms": _OWN_EDITORS,
    "editors.role": "roles/test_needs.py::test_a_writer_cannot_waive_a_storys_age",
    "heartbeat_url": "runtime/test_upkeep.py::test_old_runs_are_pruned_and_a_poll_sends_the_heartbeat",
    "model.concurrency": "drafting/test_spending.py::test_a_long_retry_after_is_honoured_across_runs",
    "model.max_usd_per_day": "drafting/test_spending.py::test_the_cap_pauses_drafting_until_the_next_day",
    "model.price.input": _PRICED,
    "model.price.output": _PRICED,
    "newsrooms": _OWN_EDITORS,
    "poll_runs": "real_servers/test_celery.py::test_two_workers_split_a_poll_and_one_is_killed",
    "public_url": "clips/test_intake.py::test_a_slack_card_names_the_file_and_where_to_see_it",
    "review.senior_for.categories": _RESERVED,
    "learning": _EXAMPLES,
    "learning.examples": _EXAMPLES,
    "learning.ranking": "triage/test_learning.py::"
    "test_a_desks_hidden_taste_orders_the_queue_within_100_decisions_and_drops_nothing",
    "review.senior_for.channels": "roles/test_needs.py::test_a_reserved_channel_leaves_an_editor_the_others",
    "review.senior_for.sources": _RESERVED,
    "review.senior_for.words": _RESERVED,
    "since": "defs/test_assets.py::test_an_older_partition_fetches_nothing_and_finishes_only_its_own_rows",
    "slack.app_token": "review/test_slack_buttons.py::"
    "test_the_listener_follows_the_config_through_a_bad_token_and_none",
    "sources.producthunt.token": f"{_SOURCES}test_product_hunt_takes_a_developer_token_and_quotes_the_topic",
    "sources.sitemap.url": "ingest/test_sitemaps.py::test_a_sitemaps_story_is_drafted",
    "sources.weight": "triage/test_choosing.py::test_the_queue_fills_best_first_with_new_events_ahead_of_repeats",
    "sources.youtube.searches_per_day": f"{_SOURCES}"
    "test_youtube_counts_its_searches_failed_ones_too_and_stops_at_its_share",
    "trusted_hosts": "drafting/test_reading.py::test_a_private_host_other_than_the_source_is_read_only_if_trusted",
    "websub": "ingest/push/test_websub.py::test_a_subscription_that_is_no_longer_wanted_is_ended",
}
