# newsposts. `newsposts doctor` checks this file; $${NAME} reads the environment or .env beside it.

since: $since        # the first partition
timezone: UTC
# poll_every: 10m         # without it, each source is polled by how often it publishes
max_age: 24h              # older stories are neither drafted nor sent
first_poll: 3             # how many of a new source's newest fresh entries go on

sources:
$sources
  # - {name: wire, url: "https://example.org/atom", every: 1h}
  # - {kind: googlenews, query: "harbour bridge"}

editors:
  - {name: desk}          # to approve in Slack, add your member id: {name: desk, slack: U0123456789}

review:
  timeout: 4h             # silence means no
  max_open: 25

channels:
  drafts: {kind: outbox, like: mastodon}    # a local page and feed; needs no account
  # mastodon: {kind: mastodon, url: "https://mastodon.social", token: "$${MASTODON_TOKEN}"}

# Without a model, a post is the headline, the lead sentence and the link.
# model:
#   api_key: $${AI_GATEWAY_API_KEY}

# Without Slack, editors use the desk that `newsposts up` starts, or `newsposts review`.
# slack:
#   token: $${SLACK_BOT_TOKEN}
#   channel: C0123456789
