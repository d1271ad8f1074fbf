# Clips on a cadence: YouTube first, Instagram 3 days later, Facebook 5 days later, at most one a platform a day.
# Save it as newsposts.yaml, put the secrets in .env, then: newsposts connect youtube && newsposts submit --clips clips.csv
timezone: Europe/Berlin
public_url: https://desk.example.com   # Instagram fetches each file from a signed link under it

editors:
  - {name: desk}

review:
  timeout: 3d

channels:
  youtube:
    kind: youtube
    client_id: ${YOUTUBE_CLIENT_ID}
    client_secret: ${YOUTUBE_CLIENT_SECRET}
    slots: ["20:00"]
    max_per_day: 1
  instagram:
    kind: instagram
    token: ${INSTAGRAM_TOKEN}
    delay: 3d
    slots: ["20:30"]
    max_per_day: 1
  facebook:
    kind: facebook
    page: "100000000000000"
    token: ${FACEBOOK_TOKEN}
    delay: 5d
    slots: ["08:30"]
    max_per_day: 1
