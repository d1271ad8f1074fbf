# A group of three local papers in one home. Each has its own queue, Slack channel, voice and accounts.
# All three follow the county police, whose feed is fetched once, and each reviews those stories for itself.
# Save it as newsposts.yaml, put the secrets in .env, then: newsposts doctor && newsposts up

# What the papers have in common. The top level has no sources or channels, so it is no title of its own.
timezone: Europe/London

model:                       # leave out to post headlines
  api_key: ${AI_GATEWAY_API_KEY}
  max_usd_per_day: 1         # for each paper

slack:
  token: ${SLACK_BOT_TOKEN}

editors:
  - {name: Ann Okafor, slack: U0GROUPED, role: senior}
  - {name: Bill Hart, slack: U0HARBOUR, newsrooms: [harbour-herald]}
  - {name: Cy Nowak, slack: U0INLAND, newsrooms: [valley-voice, moor-mercury]}
  - {name: Di Shah, slack: U0TRAINEE, role: writer, newsrooms: [valley-voice]}

review:
  max_per_day: 15
  senior_for: {words: [court, inquest], sources: [police]}

newsrooms:
  harbour-herald:
    slack: {channel: C0HERALD}
    sources:
      - {name: herald, url: "https://herald.example/feed"}
      - &police {name: police, url: "https://police.example/news.rss"}
    channels:
      mastodon: {kind: mastodon, url: "https://social.example", token: "${HERALD_MASTODON_TOKEN}"}
      bluesky: {kind: bluesky, url: "https://bsky.social", handle: herald.example, password: "${HERALD_BLUESKY_PASSWORD}"}

  valley-voice:
    slack: {channel: C0VOICE}
    sources:
      - {name: voice, url: "https://voice.example/feed"}
      - *police
    channels:
      mastodon:
        kind: mastodon
        url: "https://social.example"
        token: ${VOICE_MASTODON_TOKEN}
        tone: warm and neighbourly

  moor-mercury:              # a weekly, with a smaller queue
    slack: {channel: C0MERCURY}
    review: {max_per_day: 5}
    sources:
      - {name: mercury, url: "https://mercury.example/feed"}
      - *police
    channels:
      bluesky: {kind: bluesky, url: "https://bsky.social", handle: mercury.example, password: "${MERCURY_BLUESKY_PASSWORD}"}
