"""Refusals and results, in words for someone at the command line: stories by hash, and the command to run next."""

from newsposts_dagster.actions.receipts import Done, DoorWords
from newsposts_dagster.actions.refusals import RefusalCode

_REOPEN = "; run newsposts review reopen {short}"

words = DoorWords(
    {"story": "{short}", "post": "post {short} {channel}", "soon": "with the next run, or at once under up"},
    {
        RefusalCode.NOT_AN_EDITOR: "; {hint}",
        RefusalCode.ONLY_A_WRITER: " with newsposts review pass",
        RefusalCode.NEEDS_SENIOR: ". To hand it to them, run newsposts review pass {short}",
        RefusalCode.REPLACED: "; read the newer one with newsposts review show {short}",
        RefusalCode.TOO_LATE: _REOPEN,
        RefusalCode.TOO_OLD: _REOPEN,
        RefusalCode.NOT_SHOWN: "; run newsposts batch show {batch}",
        RefusalCode.NO_SLOT: ". To post it at once, add --at now",
        RefusalCode.ALREADY_POSTED: "; see newsposts posts",
        RefusalCode.NO_POSTS: "; for a draft, use newsposts review edit or reject",
        RefusalCode.NEVER_POSTED: "; to post it, run newsposts review reopen {short}",
        RefusalCode.CANNOT_CORRECT: (
            ". To take it down: newsposts retract {short} {channel} --as EDITOR. Add --replace to post it anew"
        ),
        RefusalCode.CORRECTED_MEANWHILE: (
            ":\n\n{latest.text}\n\nStart from that, and add --revision {latest.revision_id}"
        ),
        RefusalCode.STILL_LIVE: ". To accept it as it is: --posted {id}",
        RefusalCode.NOT_A_COPY: "; to end a pause, run newsposts resume",
        Done.CORRECTED_BUT_STUCK: " See newsposts resolve.",
    },
)
