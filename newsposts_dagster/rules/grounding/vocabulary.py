"""The English word lists that the checks read."""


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

IRREGULAR = dict(
    pair.split(":")
    for pair in _words("""
    said:say told:tell went:go gone:go goes:go going:go made:make took:take taken:take gave:give given:give got:get
    came:come saw:see seen:see found:find left:leave held:hold kept:keep began:begin begun:begin won:win lost:lose
    rose:rise risen:rise fell:fall fallen:fall grew:grow grown:grow sold:sell bought:buy paid:pay built:build sent:send
    spent:spend led:lead met:meet ran:run struck:strike broke:break broken:break stole:steal stolen:steal shot:shoot
    caught:catch brought:bring thought:think knew:know known:know wrote:write written:write spoke:speak spoken:speak
    chose:choose chosen:choose drove:drive driven:drive flew:fly flown:fly fled:flee sank:sink sunk:sink hid:hide
    hidden:hide died:die dies:die dying:die used:use using:use uses:use men:man women:woman children:child shown:show
    pled:plead stood:stand fought:fight sought:seek froze:freeze frozen:freeze withdrew:withdraw sued:sue suing:sue
    """)
)

NEGATORS = _words("not no never none nor neither cannot without nothing nobody")

# Words that can say "not" without a negator: "refused to sign" agrees with "did not sign".
IMPLIED_NEGATION = """
    deny denial refuse refusal reject decline fail failure lack stop halt ban bar block prevent avoid cancel scrap drop
    rule dismiss doubt free zero hardly barely rarely little few instead rather against yet unless miss lose end cease
    suspend postpone delay close shut off out impossible absent spare escape exempt remain stay keep hold steady only
    abolish remove waive collapse ignore pause freeze
"""

# Reporting verbs and the small talk of posts. They claim nothing, so they need no support.
FILLER = """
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

# Each line holds sides that exclude one another. The words of one side may stand for each other.
OPPOSITES = """
    rise increase grow growth gain climb jump surge soar raise boost hike higher expand expansion spike | fall \
decrease decline drop shrink cut reduce reduction lower plunge slump dip slash slide tumble downturn fewer
    win victory triumph beat | lose loss
    approve accept back support allow pass permit endorse agree grant legalise legalize | reject refuse deny \
oppose block ban veto forbid prohibit
    open reopen | close shut closure
    begin start launch resume | end finish stop halt cancel suspend
    buy purchase acquire acquisition | sell sale
    hire recruit appoint join | fire sack dismiss resign quit
    guilty convict | innocent acquit exonerate
    arrest detain jail | release free acquit
    admit confirm confess acknowledge | deny dispute
    succeed success successful thrive flourish prosper | fail failure struggle trouble
    profit surplus | loss deficit
    improve better strengthen strong stronger recover | worsen worse weaken weak weaker deteriorate
    up | down
    best | worst
    good positive optimistic | bad negative pessimistic
    most maximum | least minimum
    more | less fewer
    high highest | low lowest
    large larger largest big bigger biggest huge major giant | small smaller smallest tiny minor
    long longer longest extend | short shorter shortest shorten
    fast faster quick rapid accelerate speed | slow slower
    early earlier | late later
    above | below
    inside within indoor | outside outdoor
    first | last final
    young younger youngest | old older oldest elderly
    many numerous | few
    majority | minority
    rich wealthy | poor
    cheap cheaper affordable | expensive costly
    safe safer harmless | dangerous harmful risky
    easy easier simple | hard harder difficult
    hot warm warmer hottest warmest | cold cool colder coldest
    wet | dry
    public publicly openly | private privately secret secretly
    temporary temporarily | permanent permanently
    deliberate deliberately intentionally | accidental accidentally
    mandatory compulsory | voluntary optional
    common frequent often | rare seldom
    true real genuine | false fake
    reveal unveil disclose | hide conceal
    praise welcome celebrate applaud | criticise criticize condemn
    include add install | exclude remove delete
    import | export
    arrive enter | leave depart exit
    attack | defend
    ally friend | enemy rival
    alive survive | dead die kill death
    kill die dead death | injure wound hurt injury
    murder | manslaughter
    man male boy schoolboy | woman female girl schoolgirl
    father dad | mother mum mom
    son | daughter
    husband | wife
    brother | sister
    north northern | south southern | east eastern | west western
    red | blue | green | yellow | black | white | purple | pink | orange
    gold | silver | bronze
    spring | summer | autumn | winter
    morning | afternoon | evening night overnight
    minute | hour | day daily | week weekly | month monthly | year annual yearly | decade | century
    hundreds | thousands | millions | billions
    first | second | third | fourth | fifth | sixth | seventh | eighth | ninth | tenth
    bright light | dark
    help boost encourage promote spur aid | hinder hamper discourage harm
    forward ahead | backward
    before | after
    domestic local national | foreign international global
    agree agreement unite | disagree disagreement divide
    tighten strict stricter tough tougher | loosen relax ease lenient
    impose introduce enact | lift repeal abolish revoke scrap
    build create construct | destroy demolish dismantle
    protect save rescue | endanger threaten abandon
    happy glad delight please satisfy | sad unhappy angry upset disappoint
    love like enjoy | hate dislike
    calm peace peaceful | violent violence war chaos
    full complete entire | empty partial
    heavy heavier | light lighter
    wide broad wider | narrow narrower
    deep | shallow
    clean | dirty
    healthy | sick ill unwell
    severe serious critical | mild slight minor
    modern | ancient
    senior | junior
    former previous | current future upcoming
    top | bottom
    left leftwing | right rightwing
    urban | rural
    natural | artificial
    civilian | military soldier
    child kid | adult
    lend lender | borrow borrower
    send | receive
    remember | forget
    ignore neglect | address tackle
    exceed beat outperform | miss underperform
    advance promote promotion | relegate relegation demote retreat
    marry marriage wed | divorce
    similar same identical | different
    always | never sometimes
    benefit advantage | drawback disadvantage
    reward | punish penalise penalize
    bold ambitious | modest cautious timid
    confident certain sure | doubtful unsure
    abundance plenty | shortage scarcity
    bullish | bearish
    upgrade | downgrade
    overestimate | underestimate
    online | offline
    prosecution prosecutor | defence defense
    democrat democratic | republican
"""

# Claims that rewording does not bring in. Before the colon, words that make the claim; after it, more that support it.
SERIOUS = """
    kill die dead death fatal deadly fatality : murder body life lives toll manslaughter drown victim funeral perish \
late homicide obituary execute massacre suicide assassinate
    murder : kill homicide manslaughter
    injure injury wound : hurt hospital harm casualty broke fracture treat unharmed
    arrest detain : custody held charge detention apprehend caught
    jail imprison prison : sentence custody inmate bars
    convict guilty : conviction sentence jail admit verdict
    acquit : clear guilty innocent
    sue lawsuit : court legal suit litigation
    resign resignation quit : step leave stand depart retire exit
    sack layoff redundancy : fire dismiss job lay laid axe
    bankrupt bankruptcy insolvent : administration insolvency collapse liquidation chapter
    fraud corruption bribe bribery scandal : scam corrupt fraudulent defraud embezzle
    terrorist terrorism : terror extremist militant
    rape : sexual
    stab : knife
    explosion explode bomb : blast detonate explosive
    evacuate evacuation : flee leave move clear
    hack cyberattack : breach attacker cyber ransomware hacker intruder steal
    protest riot : demonstrate demonstrator protester rally march activist
    apologise apologize apology : sorry regret
    ban : bar prohibit forbid outlaw block suspend illegal restrict allow remove stop
    biggest largest : big large most record top
    unprecedented : first never record
"""
