# A desk that posts the best of its feeds to three networks, after an editor approves each story in Slack.
# Save it as newsposts.yaml, put the secrets in .env, then: newsposts doctor && newsposts up
timezone: Europe/London

sources:
  - {name: ars-technica, url: "https://feeds.arstechnica.com/arstechnica/index"}
  - {name: the-verge, url: "https://www.theverge.com/rss/index.xml", exclude: [deal, sponsored]}

model:                       # leave out to post headlines
  api_key: ${AI_GATEWAY_API_KEY}
  max_usd_per_day: 2

editors:
  - {name: desk, slack: U0123456789}

review:
  hours: Mon-Fri 08:00-18:00
  max_per_day: 12

slack:                       # leave out to review at the desk or on the command line
  token: ${SLACK_BOT_TOKEN}
  channel: C0123456789

channels:
  mastodon: {kind: mastodon, url: "https://social.example", token: "${MASTODON_TOKEN}", hashtags: 2}
  bluesky: {kind: bluesky, url: "https://bsky.social", handle: desk.example, password: "${BLUESKY_PASSWORD}"}
  linkedin:
    kind: linkedin
    author: "urn:li:organization:42"
    token: ${LINKEDIN_TOKEN}
    tone: measured, for people who work in the field
    max_per_day: 3
