"""Whether a page is the story, in any language, and what is taken from it."""

import pytest

from newsposts_dagster.content.web.judging import Announced, Route, take_story
from newsposts_dagster.content.web.markup import read_markup
from newsposts_dagster.core.clock import now

URL = "https://daily.example/news/4711"
# Headline, summary, the article's text; then a wall's title and text, and a "not found" page's.
LANGUAGES = {
    "en": (
        "Council cuts bus services",
        "Twelve routes will close in March.",
        "The council voted on Monday to cut twelve bus routes, which will close in March, to save money.",
        "Before you continue",
        "We use cookies to run our services, and to measure how our services are used.",
        "Page not found",
    ),
    "de": (
        "Stadtrat streicht zwölf Buslinien",
        "Ab März fahren weniger Busse.",
        "Der Stadtrat hat am Montag beschlossen, zwölf Buslinien zu streichen. Ab März fahren weniger Busse.",
        "Bevor Sie fortfahren",
        "Wir und unsere Partner verarbeiten Daten, um Ihnen weniger Werbung zu zeigen.",
        "Seite nicht gefunden",
    ),
    "ru": (
        "Совет сократил автобусные маршруты",
        "Двенадцать маршрутов закроют в марте.",
        "Городской совет в понедельник решил закрыть двенадцать автобусных маршрутов в марте.",
        "Подтвердите, что вы не робот",
        "Нам очень жаль, но запросы с вашего устройства похожи на автоматические.",
        "Страница не найдена",
    ),
    "ar": (
        "المجلس يلغي خطوط الحافلات",
        "اثنا عشر خطا ستغلق في مارس.",
        "قرر مجلس المدينة يوم الاثنين إلغاء اثني عشر من خطوط الحافلات في مارس لتوفير المال.",
        "قبل المتابعة",
        "نستخدم ملفات تعريف الارتباط لتقديم خدماتنا وقياس استخدامها.",
        "الصفحة غير موجودة",
    ),
    "ja": (
        "市議会がバス路線の廃止を決定",
        "12路線が3月に廃止されます。",
        "市議会は月曜日、経費削減のため12のバス路線を3月に廃止することを決定しました。",
        "ご利用にあたって",
        "当サイトではサービス向上のためクッキーが使用されます。同意をお願いします。",
        "ページが見つかりません",
    ),
    "th": (
        "สภาเมืองยกเลิกเส้นทางรถเมล์",
        "รถเมล์สิบสองสายจะหยุดวิ่งในเดือนมีนาคม",
        "สภาเมืองมีมติเมื่อวันจันทร์ให้ยกเลิกเส้นทางรถเมล์สิบสองสายในเดือนมีนาคม",
        "ก่อนดำเนินการต่อ",
        "เราใช้คุกกี้เพื่อให้บริการและวัดผลการใช้งานเว็บไซต์ของเรา โปรดยอมรับเงื่อนไขก่อนเข้าใช้งาน",
        "ไม่พบหน้าที่ต้องการ",
    ),
}
every_language = pytest.mark.parametrize("words", LANGUAGES.values(), ids=LANGUAGES)
TITLE, SUMMARY, TEXT = LANGUAGES["en"][:3]


def html(heading, body, tab=None, head="", **tags):
    head += "".join(f'<meta property="og:{name}" content="{value}">' for name, value in tags.items())
    return (
        f"<html><head><title>{tab or heading} | Daily</title>{head}</head>"
        f"<body><main><h1>{heading}</h1>{body if body.startswith('<') else f'<p>{body}</p>'}</main></body></html>"
    )


def taken(page, title=TITLE, summary=SUMMARY, url=URL, route=Route.DIRECT):
    return take_story(read_markup(page, url), url, Announced(title, summary), route)


@every_language
def test_the_story_gives_its_text_and_tags(words):
    title, summary, text, *_ = words
    page = taken(html(title, text, title=title, description=summary, image="/a.jpg"), title, summary)
    assert (page.title, page.description, page.problem) == (title, summary, None)
    assert text in page.text
    assert [image.url for image in page.images] == ["https://daily.example/a.jpg"]


@every_language
def test_walls_error_pages_and_lists_of_stories_give_nothing(words):
    title, summary, _, wall, notice, missing = words
    listed = f'<p>{notice}</p><ul><li><a href="/news/4711x">{title}</a></li></ul>'
    for heading, body in ((wall, notice), (missing, missing), (missing, listed), ("Daily", listed)):
        page = taken(html(heading, body, title=heading, description=notice, image="/logo.png"), title, summary)
        assert (page.is_story, page.title, page.description, page.text, page.images) == (False, "", "", "", ())


@every_language
def test_tags_that_every_page_of_the_site_has_are_left(words):
    title, summary, text, _, slogan, _ = words
    page = taken(html(title, text, title="Daily", description=slogan, image="/logo.png"), title, summary)
    assert (page.is_story, page.title, page.description, page.images) == (True, "", "", ())


@every_language
def test_a_wall_that_keeps_the_storys_tags_gives_those_and_no_text(words):
    title, summary, _, wall, notice, _ = words
    page = taken(html(wall, notice, tab=title, title=title, description=summary), title, summary)
    assert (page.title, page.description, page.text) == (title, summary, "")


def test_a_story_passes_under_another_headline():
    page = taken(html("Twelve routes to close as money runs out", TEXT, title="Twelve routes to close"))
    assert (page.title, page.problem) == ("Twelve routes to close", None)


AS_ARTICLE = {"type": "article", "url": URL}
FILLER = "".join(f"<p>Residents of district {n} followed the matter closely for many months.</p>" for n in range(5))


@every_language
def test_a_wall_or_an_error_page_in_an_articles_template_is_not_the_story(words):
    title, summary, _, wall, notice, missing = words
    for heading in (wall, missing):
        body = "".join(f"<p>{notice} {n}</p>" for n in range(8))
        assert not taken(html(heading, body, title=heading, description=notice, **AS_ARTICLE), title, summary).is_story


@pytest.mark.parametrize(
    ("body", "head", "url"),
    [
        (f"<p>Fewer routes will run from March.</p>{FILLER}", "", URL),
        (FILLER, '<meta property="article:published_time" content="2024-03-05">', URL),
        (FILLER, "", "https://daily.example/villages-left-stranded"),
    ],
)
def test_an_article_with_quite_another_headline_is_known_by_its_text_date_or_address(body, head, url):
    page = html("Villages left stranded", body, head=head, title="Villages left stranded", type="article", url=url)
    assert "Residents of district" in taken(page, url=url).text


def test_a_paywall_under_the_storys_first_lines_does_not_give_its_own_tags():
    offer = "Subscribe today and get unlimited access for one euro."
    body = f"<p>{TEXT}</p><p>{offer}</p>{FILLER}"
    page = taken(html("Subscribe today", body, title="Subscribe today", description=offer, image="/a", **AS_ARTICLE))
    assert (page.title, page.description, page.images) == ("", "", ())


@pytest.mark.parametrize("tags", [{}, AS_ARTICLE])
@pytest.mark.parametrize(
    ("title", "heading", "text"),
    [
        ("EU fines firm over cookies and privacy", "Cookies and privacy", "You have control over cookies and privacy."),
        ("EU fines firm over cookies and privacy", "Your cookies and privacy choices", "We use cookies."),
        ("Transport strike is called off", "Transport strike latest", "All our transport strike coverage."),
        ("Datenschutz bei Cookies verschärft", "Cookies und Datenschutz", "Wir nutzen Cookies bei jedem Besuch."),
        ("Забастовка транспорта отменена", "Забастовка транспорта", "Все новости про забастовку транспорта."),
        ("プライバシー設定で罰金", "プライバシー設定", "プライバシー設定を変更できます。"),
    ],
)
def test_a_redirect_to_a_page_that_only_shares_the_storys_topic_is_not_the_story(title, heading, text, tags):
    page = html(heading, f"<p>{text}</p>{FILLER}", title=heading, **tags)
    assert not taken(page, title, route=Route.SENT_ON).is_story


def test_a_section_that_lists_the_story_with_its_summary_is_not_the_story():
    page = html("Bus services", f'<h2><a href="/news/1">{TITLE}</a></h2><p>{SUMMARY}</p>{FILLER}')
    assert not taken(page, route=Route.SENT_ON).is_story


@every_language
def test_a_story_that_has_moved_passes_under_a_shorter_headline(words):
    title, summary, text, *_ = words
    heading = title[: len(title) * 3 // 4]
    assert taken(html(heading, text, type="article"), title, summary, route=Route.SENT_ON).is_story


def test_an_image_falls_with_a_site_wide_description():
    assert taken(html(TITLE, TEXT, description="Local news you can trust", image="/logo.png")).images == ()
    assert taken(html(TITLE, TEXT, image="/a.jpg")).images != ()


WHOLE = "Twelve bus routes will be closed."


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (f"The council voted to cut routes which [&amp;hellip;] The post {TITLE} appeared first on Daily.", ""),
        (f"{WHOLE} The council said that […] Der Beitrag {TITLE} erschien zuerst auf Daily.", WHOLE),
        (f"{WHOLE} L’article {TITLE} est apparu en premier sur Daily.", WHOLE),
        (f"{WHOLE} The council said that...", WHOLE),
        (f"{WHOLE} Passengers are angry.", f"{WHOLE} Passengers are angry."),
        ("Twelve routes to close in March", "Twelve routes to close in March"),
    ],
)
def test_a_description_loses_what_a_cms_has_added_or_cut_off(given, kept):
    assert taken(html(TITLE, TEXT, title=TITLE, description=given)).description == kept


@pytest.mark.parametrize(
    ("foot", "is_note"),
    [
        ("<h3>Korrektur</h3><p>In einer früheren Version stand ein falscher Betrag.</p>", True),
        ("<p><b>Rectificatif</b></p><p>Une version précédente donnait un autre chiffre.</p>", True),
        ("<div>Rettifica: una versione precedente indicava la data sbagliata.</div><div>Condividi</div>", True),
        ("<p>This article was amended on 3 March {year} to fix a name.</p>", True),
        ("<p><em>An earlier version named the wrong council.</em></p>", True),
        ("<p><em>Sign up for our morning newsletter to get the top stories.</em></p>", False),
        ('<p><em>Get all the council news in <a href="/n">our newsletter</a> each day.</em></p>', False),
        ("<p>Tickets for the {year} season go on sale on Friday.</p>", False),
        ('<h3>Read more</h3><a href="/n"><div>Bridge: the repairs will take all winter</div></a>', False),
    ],
)
def test_a_note_is_told_from_other_closing_lines(foot, is_note):
    page = html(TITLE, f"<p>{TEXT}</p>{FILLER}{foot.format(year=now().year)}").replace("main>", "article>")
    assert len(taken(page).notes) == is_note


def test_an_error_page_that_quotes_the_address_is_not_the_story():
    slug = "council-cuts-bus-services"
    page = html(f"Nothing at /{slug}", f"We looked for {slug} everywhere.")
    assert not taken(page, url=f"https://daily.example/{slug}").is_story


def test_tags_are_cleaned_as_feed_text_is():
    tags = {
        "title": "Poet&amp;#8217;s notebook found - Daily",
        "description": "&lt;p&gt;The notebook is found.&lt;/p&gt;",
    }
    page = taken(html("Poet’s notebook found", "A notebook.", **tags), "Poet’s notebook found")
    assert (page.title, page.description) == ("Poet’s notebook found", "The notebook is found.")


def test_the_canonical_address_is_kept_and_the_publishers_logo_is_not_offered():
    data = '{"@type": "NewsArticle", "image": ["/b.jpg"], "publisher": {"logo": {"url": "/logo.png"}}}'
    head = f'<link rel="canonical" href="/bus"><script type="application/ld+json">{data}</script>'
    page = taken(html(TITLE, TEXT, head=head, image="/logo.png"))
    assert page.canonical_url == "https://daily.example/bus"
    assert [image.url for image in page.images] == ["https://daily.example/b.jpg"]
