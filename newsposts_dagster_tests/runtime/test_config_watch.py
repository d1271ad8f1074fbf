"""Under `up`, a config with a fault can take access away, and can give none."""

import pytest

from newsposts_dagster.core.general_settings import Editor
from newsposts_dagster.runtime.up import editor_access

ANN, BOB = Editor(name="ann", slack="U0ANN"), Editor(name="bob", slack="U0BOB")
LISTED = "  - {name: ann, slack: U0ANN}\n"
BROKEN = "sources: [{name: bob, url: \n"


def still_listed(editors, content, variables):
    return editor_access.still_listed({"main": editors}, content, variables)["main"]


@pytest.mark.parametrize(
    "text",
    [
        f"editors:\n{LISTED}timzone: UTC\n",
        f"editors:\n{LISTED}{BROKEN}",
        f"{BROKEN}editors:\n{LISTED}#  - {{name: bob, slack: U0BOB}}\n",
        f"editors:\n{LISTED}  - {{name: eve, slack: U0BOB}}\n{BROKEN}",
        f"editors:\n{LISTED}slack: {{token: '${{UNSET}}'}}\n",
        f"editros:\n{LISTED}{BROKEN}",
        f"{BROKEN}  editors:\n{LISTED}",
        "editors:\n  - {name: ann, slack: U0ANN  # bob has left\n",
        "editors:\n\t- name:ann\n\t  slack U0ANN\n  - name: bobby\n  - name: jim-bob\n  - name: bob lee\n",
        "editors:\n  - {name: ann, slack: U0ANN, emial: bob@news.example}\n",
        "editors:\n  - {name: '${WHO}', slack: U0ANN\n",
        '{"timzone": "UTC", "editors": [{"name": "ann", "slack": "U0ANN"}], "bob": "bob"}',
        "x: &who ann\neditors:\n  - {name: *who, slack: U0ANN}\ny: [",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_whoever_is_taken_out_of_a_faulty_file_is_out_and_nobody_else(text, encoding):
    assert still_listed([ANN, BOB], text.encode(encoding), {"WHO": "ann"}) == [ANN]


@pytest.mark.parametrize("end", ["}\n", "\n"], ids=["yaml", "not yaml"])
def test_a_changed_slack_id_or_address_ends_the_old_one_and_starts_no_new_one(end):
    ann = ANN.model_copy(update={"email": "ann@old.example", "email_reviews": True})
    text = f"editors:\n  - {{name: ann, slack: U0NEW, email: ann@new.example, email_reviews: true{end}"
    assert still_listed([ann], text.encode(), {}) == [Editor(name="ann")]


@pytest.mark.parametrize(("text", "left"), [("", [ANN]), ("editors: []", []), ("editors:", []), (BROKEN, [])])
def test_the_last_editor_can_be_taken_out_but_not_by_an_empty_file(text, left):
    assert still_listed([ANN], text.encode(), {}) == left


BOTH = "editors: [{name: ann, slack: U0ANN}, {name: bob, slack: U0BOB}]\n"
OWN = "  sport:\n    editors:\n      - {name: ann, slack: U0ANN}\n"


@pytest.mark.parametrize(
    "text",
    [
        BOTH.replace("U0BOB", "U0BOB, newsrooms: [main, arts]") + "newsrooms: {sport: , arts: }\n" + BROKEN,
        f"{BOTH}newsrooms:\n{OWN}  arts: {{timzone: UTC}}\n",
        f"{BROKEN}{BOTH}newsrooms:\n{OWN}  arts:\n",
        f"{BOTH}newsrooms:\n{OWN}\n  arts:\n    {BROKEN}",
        f"{BOTH}newsrooms:\n  arts:\n    {BOTH}{OWN}    timezone: [\n",
    ],
)
def test_whoever_is_taken_out_of_one_newsroom_in_a_faulty_file_stays_in_the_others(text):
    everywhere = dict.fromkeys(("main", "sport", "arts"), (ANN, BOB))
    left = editor_access.still_listed(everywhere, text.encode(), {})
    assert left == {"main": [ANN, BOB], "sport": [ANN], "arts": [ANN, BOB]}
