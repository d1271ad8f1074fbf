# A WordPress blog that gets one article a poll at most, with a stock photo, after an editor approves it.
# Save it as newsposts.yaml, put the secrets in .env, then: newsposts doctor && newsposts up
poll_every: 2h
max_age: 48h

sources:
  - {name: ars-technica, url: "https://feeds.arstechnica.com/arstechnica/index"}
  - {name: the-verge, url: "https://www.theverge.com/rss/index.xml", exclude: [deal, sponsored]}

model:
  api_key: ${AI_GATEWAY_API_KEY}
  max_usd_per_day: 1

articles:
  per_poll: 1
  photos: {provider: pexels, api_key: "${PEXELS_API_KEY}"}

editors:
  - {name: desk}

channels:
  blog:
    kind: wordpress
    url: https://blog.example
    user: desk
    password: ${WP_PASSWORD}   # an application password
    format: article
    status: draft              # or publish
