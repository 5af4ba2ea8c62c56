"""What was said of a transaction."""

from datetime import datetime

import strawberry

from swipewatch.domain.transaction import Label
from swipewatch.domain.verdicts import VerdictKind
from swipewatch.schema.fields import described

strawberry.enum(VerdictKind, description="TAKE_BACK removes the label. A NOTE leaves it as it is.")


@strawberry.type(description="One entry in a transaction's history. Of its labels, the latest known stands.")
class Verdict:
    kind: VerdictKind
    label: Label | None
    note: str | None
    author: str | None = described('A key\'s name, or "import 7". Null if it came with a live transaction.')
    known_at: datetime
    recorded_at: datetime
