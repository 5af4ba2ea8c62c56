"""One line for each event, as text or as JSON. Nothing that looks like a card number gets through."""

import logging
from datetime import UTC, datetime

import msgspec

from swipewatch.domain.masking import mask_digits
from swipewatch.settings import Settings

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class LineFormatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = mask_digits(record.getMessage())
        extra = {
            name: mask_digits(str(value)) for name, value in vars(record).items() if name not in _BUILT_IN
        }
        trace = {"trace": mask_digits(self.formatException(record.exc_info))} if record.exc_info else {}
        if self._as_json:
            head = {"time": time, "level": record.levelname, "logger": record.name, "process": record.process}
            return msgspec.json.encode(head | {"message": message} | extra | trace).decode()
        line = " ".join(
            [time, record.levelname, message, *(f"{name}={value}" for name, value in extra.items())]
        )
        return "\n".join([line, *trace.values()])


def configure_logs(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(as_json=settings.log_json))
    # Below WARNING the libraries log addresses, which can hold a query or a webhook's token.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("swipewatch").setLevel(logging.INFO)
