# A site that publishes itself, with a label, when its editor is silent, and a Mastodon account that links to it.
# Save it as newsposts.yaml and put the three secrets in .env. hugo-site/ is a layout for the repository.
max_age: 48h

sources:
  - {name: ars-technica, url: "https://feeds.arstechnica.com/arstechnica/index"}

model:
  api_key: ${AI_GATEWAY_API_KEY}

editors:
  - {name: Sam Reed}         # readers see this name on the articles that this editor approves

review:
  timeout: 60m

channels:
  site:
    kind: site
    repo: https://git.example.com/news/site.git
    token: ${SITE_TOKEN}
    path: content/news
    url: https://news.example.com/news
    on_timeout: publish_labelled     # leave out, and silence publishes nothing
    grace: 15m
  mastodon:                  # always needs an approval
    kind: mastodon
    url: https://social.example.com
    token: ${MASTODON_TOKEN}
    link_to: site
