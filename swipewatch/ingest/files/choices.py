"""The words that people use for a label or a status."""

import re
from collections.abc import Mapping

from swipewatch.domain.transaction import Label, Status
from swipewatch.ingest.files.fields import Form

_YES, _NO = "1 1.0 yes y true t", "0 0.0 no n false f"
_APPROVED = (
    "approved approve accepted authorized authorised success successful succeeded "
    "completed complete settled posted cleared captured paid ok"
)
_DECLINED = "declined decline denied rejected refused failed failure"
_UNDECIDED = dict.fromkeys(["pending", "unknown", "unlabeled", "unlabelled", "-", "?"])


def vocabulary(form: Form, column: str) -> Mapping[str, Label | Status | None]:
    """Each word in lower case, and its meaning. What "yes" means depends on the column's name."""
    if form is Form.LABEL:
        fraud, legitimate = (_NO, _YES) if re.search("(?i)legit|genuine", column) else (_YES, _NO)
        return {
            **_UNDECIDED,
            **dict.fromkeys(f"{fraud} fraud fraudulent chargeback".split(), Label.FRAUD),
            **dict.fromkeys(
                [*f"{legitimate} legitimate legit genuine normal non-fraud".split(), "not fraud"],
                Label.LEGITIMATE,
            ),
        }
    approved, declined = "", ""
    if re.search("(?i)declin|denied|reject|fail", column):
        approved, declined = _NO, _YES
    elif re.search("(?i)approv|accept|authori[sz]ed|succe", column):
        approved, declined = _YES, _NO
    return {
        **_UNDECIDED,
        **dict.fromkeys(f"{approved} {_APPROVED}".split(), Status.APPROVED),
        **dict.fromkeys(f"{declined} {_DECLINED}".split(), Status.DECLINED),
    }
