# A morning email of the day's top stories. There are no channels and no editors: nothing is posted.
# Save it as newsposts.yaml, put the two secrets in .env, then: newsposts run && newsposts digest
timezone: Europe/London
poll_every: 30m

sources:
  - {name: hacker-news, url: "https://news.ycombinator.com/rss", weight: 2}
  - {name: ars-technica, url: "https://feeds.arstechnica.com/arstechnica/index"}
  - {name: the-verge, url: "https://www.theverge.com/rss/index.xml", exclude: [deal, sponsored]}

model:                       # leave out to list headlines
  api_key: ${AI_GATEWAY_API_KEY}
  name: anthropic/claude-haiku-5.5
  max_usd_per_day: 1

digest:
  title: Tech trends
  stories: 10
  categories: [AI, Business, Hardware, Policy, Science, Security, Software, Other]
  send_at: "07:00"           # yesterday's digest goes out then
  to: [you@example.com]

email:
  from: Tech trends <digest@example.com>
  smtp:
    host: smtp.example.com
    user: digest@example.com
    password: ${SMTP_PASSWORD}
  # Or, in place of smtp:
  # resend: {api_key: "${RESEND_API_KEY}"}
