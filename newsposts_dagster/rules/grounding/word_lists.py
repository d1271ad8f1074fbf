"""English words that a capital letter does not make a name, and names that stand for each other."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words("""
    a about above across after again against all almost along already also although am amid among an and another any
    are around as at be because been before behind being below between both but by can cannot could despite did do
    does doing down due during each either even ever every few following for from further had has have having he her
    here hers herself him himself his how however i if in inside into is it its itself just least less let many may me
    might more most much must my near nearly neither never no none nor not now of off on once one only onto or other
    others our out outside over own per plus s same shall she should since so some still such than that the their them
    themselves then there these they this those though through throughout to too toward towards under unless until up
    upon us very via was we were what when where whether which while who whom whose why will with within without would
    yet you your
""")

ABBREVIATIONS = _words("""
    mr mrs ms dr prof st jr sr vs mt lt gov sen rep gen col sgt capt approx
""")
SHORT_MONTHS = _words("jan feb mar apr jun jul aug sep sept oct nov dec")

# Never taken for a name where they open a sentence or are shouted.
COMMON_WORDS = """
    say tell report announce confirm reveal show find suggest accord note add warn claim state explain describe call
    believe think know expect hope aim plan set want need look see hear ask mean make get give take go come keep put use
    bring turn start begin continue remain stay become help try work move face follow happen include leave hit head
    break news update latest alert headline story article detail read full link thread share watch learn check click
    comment thought reaction take takeaway big huge major great good bad new old fresh key top real next last past long
    short little small large high low early late soon today tonight ahead back away far well better best right way
    thing time day week month year people official officially finally currently recently really simply quite roughly
    part lot bit step point case matter reason result effort idea change number figure total worth likely possible
    welcome exciting amazing incredible remarkable important interesting wow congratulations congrats yes please thanks
    local resident expert researcher scientist study team company firm group authority fan everyone anyone something
"""

# Capitalised without being a name that the source must hold.
NOT_NAMES = _words("""
    mr mrs ms dr prof sir dame st ceo cfo cto mp mps ai tv ok pm am icymi fyi psa tl tldr btw omg rt dm q vs faq diy
    breaking update new live watch read alert just exclusive developing thread news inc ltd corp co plc usd eur gbp
    ev evs gmt utc earth internet asap imo imho tbh tbr tbd tba til lol ftw fomo irl ama eta aka rsvp iykyk pov goat nb
    yoy qoq mom ytd fy eps ipo roi kpi gdp cpi vc vcs vp svp coo cio ciso cmo hq hr pr ceos smb smbs sme smes saas
    api apis ui ux os pc pcs ml llm llms cpu gpu ram cli sdk oss rce gp gps er icu dna phd mvp ot ft ht wfh pdf url
    ps rx devops infosec fintech iot vr ar nft esg dei stem wi fi wifi gen xmas
    mum mums dad dads moms god mother nature
""")

TITLES = _words("""
    president prime minister mayor governor senator sen gov rep judge justice chief chair chairman chairwoman director
    professor doctor councillor coach manager captain secretary executive officer city council police king queen
""")

SHORT_NAMES = {"gop": "republican", "dems": "democrat", "tory": "conservative", "tories": "conservative"}

# Each line is one place: any of its names supports the others. A hyphen joins the words of one name.
# What follows a colon lies within the place, and so supports its names too.
PLACES = """
    us usa america american united-states : federal washington new-york california texas florida chicago boston \
seattle los-angeles san-francisco ohio michigan virginia arizona colorado pennsylvania congress pentagon white-house
    uk britain british briton united-kingdom england scotland wales scottish welsh english : london manchester \
birmingham leeds glasgow edinburgh cardiff belfast bristol liverpool westminster
    eu europe european : brussels
    france french : paris lyon marseille
    germany german : berlin munich hamburg frankfurt
    spain spanish spaniard : madrid barcelona
    italy italian : rome milan
    netherlands dutch holland : amsterdam rotterdam
    belgium belgian : brussels
    switzerland swiss : zurich geneva
    sweden swedish swede : stockholm
    norway norwegian : oslo
    denmark danish dane : copenhagen
    finland finnish finn : helsinki
    poland polish : warsaw
    portugal portuguese : lisbon porto
    greece greek : athens
    ireland irish : dublin
    turkey turkish turkiye : ankara istanbul
    russia russian kremlin : moscow
    ukraine ukrainian : kyiv
    china chinese : beijing shanghai shenzhen
    japan japanese : tokyo osaka
    korea korean : seoul pyongyang
    india indian : delhi mumbai bengaluru
    pakistan pakistani
    afghanistan afghan
    iran iranian : tehran
    iraq iraqi
    israel israeli : jerusalem tel-aviv
    syria syrian
    egypt egyptian : cairo
    nigeria nigerian : lagos
    kenya kenyan : nairobi
    africa african : kenya nigeria ghana ethiopia
    asia asian
    thailand thai : bangkok
    vietnam vietnamese
    indonesia indonesian
    philippines filipino philippine
    australia australian aussie : sydney melbourne canberra queensland
    new-zealand kiwi nz : auckland wellington
    canada canadian : toronto ottawa vancouver montreal ontario quebec
    mexico mexican
    brazil brazilian : sao-paulo
    argentina argentine argentinian
    peru peruvian : lima
"""
