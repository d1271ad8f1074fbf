import random
import string

import pytest

from newsposts_dagster.rules.meaning import changes_meaning

SAME = [
    ("Port reopens after storm", "PORT REOPENS AFTER STORM"),
    ("Port reopens after storm", "  Port reopens, after  storm!"),
    ("Mayor's budget - a guide", "Mayor’s budget: a guide"),
    ("Health care vote on e-mail", "Healthcare vote on email"),
    ("U.S. cant win", "US can't win"),
    ("1000 homes, 5km apart, 3-1", "1,000 homes, 5 km apart, 3–1"),
    ("Council aproves teh budget", "Council approves the budget"),
    ("Port reopns after strom", "Port reopens after storm"),
    ("The goverment will recieve seperate bids", "The government will receive separate bids"),
    ("Fire at the the depot", "Fire at the depot"),
    ("Stadt eröfnet Brücke", "Stadt eröffnet Brücke"),
    ("El consejo aprobo el plan", "El consejo aprobó el plan"),
    ("Совет одобрил бюжет", "Совет одобрил бюджет"),
    ("港口重新开放，船只通行", "港口重新开放 船只通行。"),
]
CHANGED = [
    ("Port reopens", "Port stays shut"),
    ("Dog bites man", "Man bites dog"),
    ("Port reopens", "Port reopens, say hoaxers"),
    ("Port may reopen", "Port reopen"),
    ("12 hurt", "21 hurt"),
    ("Rates up 1.5%", "Rates up 15%"),
    ("Won 3-1", "Won 31"),
    ("Low of -5 tonight", "Low of 5 tonight"),
    ("Up .5 points", "Up 5 points"),
    ("A $5 fee", "A €5 fee"),
    ("Up 5%", "Up 5"),
    ("A million homes", "A billion homes"),
    ("Some sixty homes", "Some sixth homes"),
    ("Hay sesenta casas", "Hay setenta casas"),
    ("Talks in Iran", "Talks in Iraq"),
    ("Gambia votes", "Zambia votes"),
    ("Johnson resigns", "Johnston resigns"),
    ("Police name Philips", "Police name Phillips"),
    ("Chief hired", "Chief fired"),
    ("Its exports leave", "Its experts leave"),
    ("Bridge is now safe", "Bridge is not safe"),
    ("Bridge is safe", "Bridge is not safe"),
    ("Mayor can run", "Mayor can't run"),
    ("Strike is legal", "Strike is illegal"),
    ("A typical case", "A atypical case"),
    ("Will it ever open", "Will it never open"),
    ("Es gibt eine Einigung", "Es gibt keine Einigung"),
    ("Le maire signe", "Le maire ne signe pas"),
    ("Vláda schválila zákon", "Vláda neschválila zákon"),
    ("En ordnad flykt", "En oordnad flykt"),
    ("Bakan geliyor", "Bakan gelmiyor"),
    ("Мост безопасен", "Мост небезопасен"),
    ("市长同意辞职", "市长不同意辞职"),
    ("市長は辞任する", "市長は辞任しない"),
    ("시장이 사임한다", "시장이 사임 안 한다"),
    ("الوزير يستقيل", "الوزير لا يستقيل"),
    ("पुल सुरक्षित है", "पुल असुरक्षित है"),
    ("", "Correction: nobody was hurt."),
]


@pytest.mark.parametrize(("old", "new"), SAME)
def test_a_mended_typo_or_another_layout_is_no_change(old, new):
    assert not changes_meaning(old, new)


@pytest.mark.parametrize(("old", "new"), CHANGED)
def test_a_changed_word_number_name_or_negation_is_a_change_either_way(old, new):
    assert changes_meaning(old, new) and changes_meaning(new, old)


def test_a_capitalised_word_is_a_name_unless_the_story_has_it_in_lower_case():
    assert changes_meaning("Brige Shut", "Bridge Shut")
    assert not changes_meaning("Brige Shut", "Bridge Shut", "The bridge is closed.")


@pytest.mark.parametrize("letters", [string.ascii_lowercase, "абвгдежзиклнопрст", "αβγδεζηθικλνξπρτ"], ids=len)
def test_no_amount_of_tidying_is_a_change_or_hides_one(letters):
    chance = random.Random(4)

    def word(length):
        return "".join(chance.sample(letters, length))

    def laid_out(words):
        gaps = [" ", "  ", ", ", " — ", ": ", "\n", " “"]
        return "".join(each + chance.choice(gaps) for each in words)

    def mistyped(each):
        at = chance.randrange(2, len(each) - 2)
        swapped, doubled = each[:at] + each[at + 1] + each[at] + each[at + 2 :], each[:at] + each[at - 1 :]
        return chance.choice([each, swapped, doubled])

    for _ in range(150):
        words, name, number = [word(chance.randint(5, 9)) for _ in range(5)], word(7).title(), chance.randint(1, 99)
        old, new = laid_out([*map(mistyped, words), name, str(number)]), [*words, name, str(number)]
        assert not changes_meaning(old, laid_out(new))
        assert not changes_meaning(old, laid_out([old.upper()]))
        at = chance.randrange(5)
        for changed in (
            [*words, name, str(number + 1)],
            [*words, mistyped(name) + word(1), str(number)],
            [*words, name[:3] + name[4:], str(number)],
            [*new[:at], word(3), *new[at:]],
            [*new[:at], word(1) + new[at], *new[at + 1 :]],
            [*new[:at], new[at] + word(2), *new[at + 1 :]],
            [*new[:at], *new[at + 1 :]],
            [*new[:at], new[at + 1], new[at], *new[at + 2 :]],
        ):
            assert changes_meaning(old, laid_out(changed)), (old, changed)
