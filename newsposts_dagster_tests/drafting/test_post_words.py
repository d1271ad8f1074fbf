"""The words of a headline draft, from an entry as its feed gave it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.platforms.x import length as x_length
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.drafting.headline import headline_draft
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.ingest.entry import make_entry
from newsposts_dagster.rules.link_encoding import encoded
from newsposts_dagster.rules.links import clean_link, find_links
from newsposts_dagster.store.entry_texts import StoredText

LINK = "https://news.example/story"
TITLE = "Ferry service returns"
BODY = "<p>Boats sail again.</p>"


def channel(kind, **keys):
    return channel_class(kind).model_construct(
        kind=kind, author="urn:li:organization:1", url="https://a.example", **keys
    )


def draft(title=TITLE, summary="", kind="bluesky", link=LINK, content="", feed="Harbour Post", others=(), **keys):
    entry = make_entry(link=link, title=title, summary=summary, content=content, feed_title=feed)
    stored, link = StoredText(entry.text, "Ana Ruiz", list(others)), encoded(clean_link(entry.link))
    return headline_draft(Story("hash", entry.title, entry.summary, link, {}, entry=stored), channel(kind, **keys))


def lead(summary, **entry):
    return draft(summary=summary, **entry).text.removeprefix(TITLE).strip()


@pytest.mark.parametrize(
    "sentence",
    [
        "Der 1. FC Köln hat das Derby gewonnen.",
        "Die Brücke bleibt ab dem 3. Februar gesperrt.",
        "Der Antrag kam vom stellv. Vorsitzenden des Ausschusses.",
        "Das hat am Montag die evangel. Kirchengemeinde in Bonn angekündigt.",
        "モーニング娘。の元メンバーが主演を務める映画が上映される。",
        "アニメ「けいおん！」とハイキュー！！の制作陣が来年の放送を発表した。",
        "大ヒットした映画、君の名は。の監督が新作を発表した。",
        "A man was held near the church, Det. Insp. Jones said.",
        "Talks with the U.S. Navy and Yahoo! Japan have collapsed.",
        "Le conseil a reçu hier M. Dupont et Mme. Leroy longuement.",
        "La obra de la Avda. Castilla fue visitada por la Sra. García personalmente.",
        "Ремонт моста на ул. Ленина у вокзала им. Гагарина завершился.",
        "O projektu včera jednal prof. Novák se starostou.",
        "“We are staying. We will not sell,” the owners announced.",
        "“Why close it now?” Lee asked the committee.",
        "التقى الوزير مع د. محمد في العاصمة.",
        "市長は「橋を直す。急ぐ。」と述べた。",
        "नया पुल आज से सभी के लिए खुल गया है।",
    ],
)
def test_a_lead_is_a_whole_sentence(sentence):
    assert lead(sentence) == sentence
    assert lead(f"{sentence} More is expected when the […]", others=["He said more."]) == sentence


@pytest.mark.parametrize(
    "summary",
    [
        f"<figure><figcaption>The north pier in 2019.</figcaption></figure>{BODY}",
        f'<div class="wp-caption"><img src="a.jpg"><p class="wp-caption-text">The north pier in 2019.</p></div>{BODY}',
        f'<p><img src="a.jpg">The north pier in 2019.</p>{BODY}',
        f'<p><img src="a.jpg"></p><p><em>The north pier in 2019.</em></p>{BODY}',
        f'<p><img src="a.jpg"></p><p>Waves break over the north pier on Monday. (AP Photo/Jane Doe)</p>{BODY}',
        f"<p>Un bac dans le port de Brest, le 3 janvier 2027. THOMAS SAMSON / AFP</p>{BODY}",
        f'<p><img src="a.jpg"></p><p>图为1月4日拍摄的大桥全景。新华社记者 张三 摄</p>{BODY}',
        f'<img src="a.jpg"><p style="text-align: center">Waves break over the north pier on Monday.</p>{BODY}',
        f'<img src="a.jpg"><p>Waves break over the north pier on Monday.</p><p>Jane Doe/Getty Images</p>{BODY}',
        '<img src="a.jpg"><br> Fachada do mercado municipal após a reforma\nArquivo pessoal\nBoats sail again.',
        f"<p>Von unserem Redaktionsmitglied Hans Müller</p>{BODY}",
        f"<p>De notre envoyée spéciale Marie Durand à Brest</p>{BODY}",
        '<span style="display: block"><span>Tiempo de lectura:</span> 2 minutos</span> Boats sail again.',
        "<p>Boats <del>may</del> sail again <s>soon</s>.</p>",
        '<p>Boats <a href="/t">sail<span class="sr-only"> (opens in a new tab)</span></a> again.</p>',
        f'<img src="a.jpg"><p>Boats sail again. The first of […]</p><p>The post {TITLE} was on Harbour Post.</p>',
        f"<p>Der Nordpier im Sommer. Foto: Jan Berg/dpa</p>{BODY}",
        f"<p>By Jane Doe, political correspondent</p>{BODY}",
        f"<p>Escrito y editado por Ana Ruiz</p>{BODY}",
        f"<p>Published on 3 May 2026 at 10:15</p>{BODY}",
        f"<p>Written by Jane Doe for the Harbour Post</p>{BODY}",
        f"<p>بقلم أحمد محمد علي</p>{BODY}",
        f"<p>The north pier in 2019 (Image: Getty)</p>{BODY}",
        f"<p><b>Editor’s note:</b> This story has been updated.</p>{BODY}",
        "Boats sail again. Weiterlesen »",
        f"<h2>What happened at the pier today</h2>{BODY}",
        f"<p>{TITLE}</p>{BODY}",
        f"<style>p {{ color: red }}</style><script>go('Now and then.')</script>{BODY}",
        f'{BODY}<p>The post <a href="{LINK}">{TITLE}</a> appeared first on <a href="/">Harbour Post</a>.</p>',
        f"Boats sail again. Der Beitrag {TITLE} erschien zuerst auf Harbour Post.",
        f'Boats sail again. <a href="{LINK}?utm_source=rss">Lire la suite de cet article.</a>',
        "Boats sail again. (Ferries, Transport)",
        "&lt;p&gt;Boats sail again.&lt;/p&gt;",
    ],
)
def test_captions_bylines_and_footers_never_get_in(summary):
    assert lead(summary) == "Boats sail again."


@pytest.mark.parametrize(
    "sentence",
    [
        "The number of boats that are back has risen to 48.",
        "A Reuters/Ipsos poll finds that most islanders want more boats.",
        "Police in New York\nCity have stopped two of the boats.",
    ],
)
def test_a_story_that_starts_under_an_image_keeps_its_lead(sentence):
    assert lead(f'<div><img src="a.jpg"></div><div>{sentence}</div>') == sentence.replace("\n", " ")


def test_two_links_that_touch_are_two_words():
    summary = '<p>Last week the port <a href="/1">named</a><a href="/2">Ana Berg</a> as its first woman pilot.</p>'
    assert lead(summary) == "Last week the port named Ana Berg as its first woman pilot."


def test_a_short_summary_that_the_publisher_wrote_is_kept_whole():
    assert lead("Nobody wants a boat in March. Or so we thought!", content=BODY).endswith("Or so we thought!")


def test_a_lead_that_has_every_word_of_the_title_is_left_out():
    summary = "On Saturday the pier at Bolar, a new landing for small boats, was opened by the port's director."
    assert draft("New Bolar pier opened", summary).text == "New Bolar pier opened"


@pytest.mark.parametrize(
    "summary",
    [
        f'<p>L’article <a href="{LINK}">{TITLE}</a> est apparu en premier sur Harbour Post.</p>',
        '<a href="https://forum.example/1">Comments</a>',
        'submitted by <a href="https://forum.example/u">ana</a> to boats.',
        "The council said that it wou",
        "Councillors approved the new pier after a meeting that heard from Mr.",
        "Die Richter in Leipzig entschieden, dass die Regel ab dem 1.",
        f"<p>Die Stadt feiert am Sonntag im Hafen den 75.</p><p>Der Beitrag {TITLE} erschien auf Harbour Post.</p>",
        "Wer soll das bezahlen? Der Hafen, sagt die Stadt.",
        "<p><strong>13 min:</strong> The first boat rounds the north pier and heads for the open sea, with the second "
        "close behind it. The crowd cheers.</p>",
        "Die Brücke bleibt ab dem 3. […]",
        "<p>The mayor had this to say about it:</p><p>Nobody will pay more.</p>",
        "<blockquote>Nobody will pay any more.</blockquote><p>That was never true, of course.</p>",
        "<p><b>Harbour walk</b> A guided tour of the piers.</p>",
        "The harbour board said on Monday that the\nMayor had approved the plan.",
        "<p>Can you tell why this fails?</p><pre>assert tide == 4</pre>",
        '<p><a href="https://other.example/">Demo</a></p><p>The result is much the same.</p>',
        "<p>The harbour master then wrote</p><blockquote>Nobody will pay more.</blockquote>",
        "<p>“Nobody will ever pay more.”</p><p>So the mayor claimed.</p>",
        "[caption id=1]The north pier[/caption] Boats sail again.",
        f"{TITLE} after a winter of repairs.",
    ],
)
def test_a_missing_lead_is_better_than_a_broken_one(summary):
    assert lead(summary) == ""


@pytest.mark.parametrize("markup", ["<p>{}</p><p>{}</p>", "{}<br>{}", "{}\n\n{}", "<div>{}</div><div>{}</div>"])
def test_a_standfirst_stands_alone(markup):
    assert lead(markup.format("Standfirst with no stop", "Those expecting more left.")) == "Standfirst with no stop"


def test_a_sentence_that_other_entries_share_is_no_lead():
    notice = "Only subscribers can read this story."
    assert lead(notice) == notice
    assert lead(notice, others=[notice, f"Fares rise. {notice}"]) == ""


def test_the_full_text_gives_the_lead_where_the_summary_is_its_flattened_start():
    content = f"<p>By Jane Doe</p>{BODY}<p>Fares are unchanged.</p>"
    assert lead("By Jane Doe Boats sail again. Fares are", content=content) == "Boats sail again."


def test_a_summary_that_is_no_excerpt_needs_no_stop():
    assert lead("All five boats are back", content=BODY) == "All five boats are back"
    assert lead("The ferry service returns", content=BODY) == "Boats sail again."


def test_a_lead_that_only_rewords_the_title_is_left_out():
    title = "Hafenfähre Nordstern fährt ab Montag wieder kostenlos"
    assert draft(title, "Kostenlos fährt ab dem kommenden Montag die Nordstern wieder.").text == title


def test_a_pointer_to_a_photo_that_recurs_in_the_feed_is_left_out():
    others = ["Jan Berg (Foto) geht.", "Eva Roth (Foto) bleibt."]
    assert (
        lead("Ole Lind (30, Foto) und Ida Mai (Foto) steuern.", others=others) == "Ole Lind (30) und Ida Mai steuern."
    )


def test_an_untitled_entry_is_posted_once():
    text = (
        "The north pier reopened this morning after repairs. " + "Boats are sailing to all the islands, " * 2 + "too."
    )
    assert draft("", text).text == text
    assert (
        draft("", f"<figcaption>The pier</figcaption>{BODY}<p>Fares fall.</p>").text
        == "Boats sail again.\n\nFares fall."
    )
    assert draft("The north pier reopened th...", text).text == text
    assert draft("", text, max_length=70).text == "The north pier reopened this morning after repairs."


@pytest.mark.parametrize(
    ("title", "link", "feed", "posted"),
    [
        ("v3.9.0", "https://forge.example/gulpjs/gulp/releases/tag/v3.9.0", "Release notes from gulp", "gulp v3.9.0"),
        ("Version 2.1", LINK, "Tidewatch", "Tidewatch: Version 2.1"),
        ("2026-05-03", LINK, "", "news.example: 2026-05-03"),
        ("Tidewatch 2.1", LINK, "Tidewatch blog", "Tidewatch 2.1"),
        ("IPv6 arrives", LINK, "Tidewatch", "IPv6 arrives"),
    ],
)
def test_a_title_that_says_nothing_names_its_project(title, link, feed, posted):
    assert draft(title, link=link, feed=feed).text == posted


def test_only_length_is_cured_by_cutting():
    assert draft("$AAPL and $MSFT fall after earnings", kind="x").text == f"$AAPL and MSFT fall after earnings {LINK}"
    assert draft("#Ports and #ships", hashtags=1).text == "#Ports and ships"
    assert draft("Tides > 4 m close the pier", kind="youtube").text == "Tides ＞ 4 m close the pier"


def test_a_cut_is_noted_and_parts_no_number_from_its_unit():
    cut = draft("The harbour board will spend 5 million on piers", max_length=33)
    assert cut.text == "The harbour board will spend…"
    assert cut.notes == ("the headline is too long for this channel, so its end is left out",)


@pytest.mark.parametrize("keys", [{}, {"link_in": "text"}])
def test_a_long_link_goes_in_the_card(keys):
    made = draft(link="https://news.example/" + "-".join(["открытие"] * 10), **keys)
    assert (made.text, made.link_is_only_in_card) == (TITLE, True)


def test_an_outbox_has_no_card_so_its_text_keeps_a_long_link():
    made = draft(summary=BODY, kind="outbox", like="bluesky", link="https://news.example/" + "открытие-" * 9 + "1")
    assert made.text == f"{TITLE}\n\nBoats sail again. {made.link}"
    assert TextRules.of_draft(made).problems(made.text, made.link) == []
    assert TextRules.of_draft(made).problems(TITLE, made.link) == [f"lacks the source link {made.link}"]


@pytest.mark.parametrize(
    ("template", "with_lead", "without"),
    [
        ("$title\n\n$lead $link", "T\n\nL #n U", "T #n U"),
        ("NEW: $title — $lead", "NEW: T — L #n U", "NEW: T #n U"),
        ("$title\n$lead\n\nRead more: $link\n$hashtags", "T\nL\n\nRead more: U\n#n", "T\n\nRead more: U\n#n"),
        ("$lead | $title", "L | T #n U", "T #n U"),
        ("“$title” ($lead) for $$1", "“T” (L) for $1 U #n", "“T” for $1 U #n"),
        ("$link\n【$title】$lead", "U\n【T】L #n", "U\n【T】 #n"),
        ("*$title*（$lead）", "*T*（L） U #n", "*T* U #n"),
        ("$lead", "L #n U", "T #n U"),
    ],
)
def test_a_template_lays_out_the_post(template, with_lead, without):
    for summary, expected in ((BODY, with_lead), ("", without)):
        text = draft(summary=summary, kind="x", template=template, hashtags=["n"]).text
        assert text.replace(TITLE, "T").replace("Boats sail again.", "L").replace(LINK, "U") == expected


WORDS = (
    "the Harbour board Dr. 3. U.S. überprüft мост جسر $AAPL $MSFT #ports 5 👩‍👩‍👧 l’été Q&amp;A <b>bold</b> said. Why?"
)
word = st.sampled_from(WORDS.split()) | st.text("abcdefgh", min_size=2, max_size=12)
passage = st.lists(word, min_size=1, max_size=70).map(" ".join)
wrapping = st.sampled_from(["{}", "<p>{}.</p>", "<div><i>{}</i></div>", "{}<br/>", "<p>{}", "<li>{}</li>", "{} […]"])
paths = st.text("ab/-_.,!'()[]?&=#%~*;: жج語", max_size=80)


def plain_words(text):
    return re.findall(r"\w+", re.sub(r"</?b>|amp;", "", text))


@settings(max_examples=100)
@given(
    title=passage,
    blocks=st.lists(st.tuples(wrapping, passage), max_size=3),
    starts_with_title=st.booleans(),
    path=paths,
    kind=st.sampled_from(["x", "bluesky", "linkedin", "mastodon"]),
    most_tags=st.sampled_from([None, 0, 1]),
)
def test_any_entry_gives_a_sound_draft(title, blocks, starts_with_title, path, kind, most_tags):
    summary = "".join(f"{wrap.format(f'{title} {text}' if starts_with_title else text)} " for wrap, text in blocks)
    made = draft(title, summary, kind, f"https://news.example/{path}", hashtags=most_tags)
    assert TextRules.of_draft(made).problems(made.text, made.link) == []
    text = made.text.removesuffix(made.link)
    assert not re.search(r"[<>]|&\w+;", text)
    assert set(plain_words(text)) <= {*plain_words(f"{title} {summary} Harbour Post")}
    head, _, rest = (plain_words(part) for part in text.partition("\n\n"))
    assert not any(head[at : at + 5] == rest[to : to + 5] for at in range(len(head) - 4) for to in range(len(rest)))


@given(paths, st.sampled_from(["news.example.com", "новости.рф"]))
def test_every_platform_takes_the_whole_link(path, host):
    link = encoded(clean_link(f"https://{host}/{path}"))
    assert link.isascii()
    assert encoded(link) == link
    assert x_length.weight(link) == x_length.LINK_WEIGHT
    assert find_links(link) == [(0, len(link))]
