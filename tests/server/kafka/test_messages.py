"""Messages as Confluent's serializers frame them, with a stand-in for the schema registry."""

import json
import threading
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from uuid import UUID

import fastavro
import pytest
from confluent_kafka import Message

from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.ingest.validate import Rejection
from swipewatch.server.kafka.messages import as_json
from swipewatch.server.kafka.registry import open_registry
from swipewatch.server.transports.ingest import read_line
from tests.factories import sent

NOON = datetime(2024, 3, 9, 12, tzinfo=UTC)
GUID = UUID(int=7)
STATUS = {"type": "enum", "name": "Status", "symbols": ["APPROVED", "DECLINED"]}


def payment(status):
    fields = {
        "id": "string",
        "occurredAt": {"type": "long", "logicalType": "timestamp-millis"},
        "amount": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
        "merchant": ["null", "string"],
        "status": status,
    }
    return {
        "type": "record",
        "name": "Payment",
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


ENTRIES = {
    "/schemas/ids/1": {"schema": json.dumps(payment(STATUS))},
    f"/schemas/guids/{GUID}": {"schema": json.dumps(payment(STATUS)), "schemaType": "AVRO"},
    "/schemas/ids/2": {
        "schema": json.dumps(payment("Status")),
        "references": [{"name": "Status", "subject": "status", "version": 3}],
    },
    "/subjects/status/versions/3": {"schema": json.dumps(STATUS)},
    "/schemas/ids/3": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/4": {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        status = 200 if self.path in ENTRIES else 503 if self.path.endswith("/503") else 404
        signed_in = self.headers["authorization"] == f"Basic {b64encode(b'me:a:b').decode()}"
        self.send_response(status if signed_in else 401)
        self.end_headers()
        self.wfile.write(json.dumps(ENTRIES.get(self.path)).encode())


@pytest.fixture(scope="module")
def properties():
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield {
            "schema.registry.url": f"http://127.0.0.1:{server.server_port}",
            "basic.auth.user.info": "me:a:b",
        }
        server.shutdown()


def frame(schema_id):
    return b"\1" + schema_id.bytes if isinstance(schema_id, UUID) else b"\0" + schema_id.to_bytes(4)


def avro():
    record = {
        "id": "a",
        "occurredAt": NOON,
        "amount": Decimal("12.30"),
        "merchant": None,
        "status": "DECLINED",
    }
    fastavro.schemaless_writer(written := BytesIO(), payment(STATUS), record)
    return written.getvalue()


async def read(value, registry=None, headers=None):
    text = await as_json(Message(value=value, headers=headers), registry)
    return text if isinstance(text, Rejection) else read_line(text)


@pytest.mark.parametrize("prefix", [b"", frame(123), frame(10), frame(GUID)])
async def test_json_needs_no_registry(prefix):
    assert (await read(prefix + json.dumps(sent(id="a")).encode())).id == "a"


@pytest.mark.parametrize(
    ("written", "microsecond"),
    [
        ("1709985600", 0),
        ("1709985600.123456789", 123_456),
        ("1.7099856E9", 0),
        ("1709985600123", 123_000),
        ('"1709985600123"', 123_000),
        ("1709985600123456", 123_456),
        ("1709985600123456789", 123_456),
    ],
)
async def test_a_time_may_count_from_1970_in_any_usual_unit(written, microsecond):
    text = f'{{"id": "a", "occurredAt": {written}, "labelledAt": {written}, "amount": "0.10"}}'
    found = await read(frame(1) + text.encode())
    assert found.occurred_at == found.labelled_at == NOON.replace(microsecond=microsecond)
    assert found.amount == "0.10"


@pytest.mark.parametrize("number", [0, 86_400, 20240309, 20240309120000, -1709985600, 1e99, True])
async def test_another_number_is_not_taken_for_a_time(number):
    assert (await read(json.dumps(sent(occurredAt=number)).encode())).errors[0].field == "occurredAt"


async def test_avro_is_read_by_its_writers_schema(properties):
    async with open_registry(properties) as registry:
        found = [await read(frame(schema_id) + avro(), registry) for schema_id in (1, 2, GUID)]
        found.append(await read(avro(), registry, [("__value_schema_id", frame(GUID))]))
        assert (await read(frame(3) + json.dumps(sent(id="b")).encode(), registry)).id == "b"
    assert {(t.id, t.occurred_at, t.amount, t.merchant, t.status) for t in found} == {
        ("a", NOON, "12.30", None, "DECLINED")
    }


async def test_a_message_that_cannot_be_decoded_is_rejected_with_the_cause(properties):
    async with open_registry(properties) as registry:
        for value, cause in {
            frame(1) + avro()[:5]: "does not match its Avro schema",
            frame(4) + b"\0": "PROTOBUF",
            frame(99) + avro(): "HTTP 404",
        }.items():
            assert cause in (await read(value, registry)).errors[0].message


async def test_a_fault_of_the_registry_rejects_no_message(properties):
    async with open_registry(properties) as registry:
        with pytest.raises(Unavailable):
            await read(frame(503) + avro(), registry)
    async with open_registry(properties | {"basic.auth.user.info": "me:wrong"}) as registry:
        with pytest.raises(Refusal, match=r"HTTP 401.*basic\.auth\.user\.info"):
            await read(frame(1) + avro(), registry)
