"""A payment's whole life, told by either processor."""

import asyncio
from random import Random

import pytest

from tests.detect.rule_calls import SAVE_ACCOUNTS, save_rule
from tests.processors.fakes import Call, Lithic, Stripe

COUNT = "{ activity { metrics { count } } }"


async def test_a_payment_goes_from_its_request_to_a_chargeback(processor, api, send, stored):
    await save_rule(api.ask, "limit", 'sum(net_amount, by=card, over="1d") > 600', "BLOCK")
    payment = processor()
    assert payment.approves(await send(payment.request(400_00)))
    assert await stored(payment, "amount", "status", "outcome") == [400, None, "ALLOW"]
    await send(payment.answered(True))
    assert payment.approves(await send(payment.request(150_00)))
    await send(payment.answered(True))
    assert not payment.approves(await send(payment.request(100_00)))
    await send(payment.answered(False))
    assert await stored(payment, "netAmount", "status") == [550, "APPROVED"]
    for call, net in (
        (payment.reverse(100_00), 450),
        (payment.clear(430_00), 430),
        (payment.refund(30_00), 400),
    ):
        await send(call)
        assert await stored(payment, "netAmount") == [net]
    for stage, total, label in ("new", 0, None), ("filed", 400, "FRAUD"), ("lost", 0, "FRAUD"):
        await send(payment.dispute(400_00, stage=stage))
        assert await stored(payment, "chargebackTotal", "label") == [total, label]
    assert (await api.ask(COUNT))["activity"]["metrics"]["count"] == 1


async def test_events_add_up_alike_in_any_order_twice_over_and_with_requests_lost(processor, send, stored):
    for seed in range(8):
        random, payment, requests, events = Random(seed), processor(), [], []
        for amount, approved in (400_00, True), (150_00, True), (70_00, False), (20_00, True):
            requests.append(payment.request(amount))
            events.append(payment.answered(approved))
        events += [payment.reverse(60_00), payment.reverse(40_00)]
        if cleared := seed % 2:
            events += [payment.clear(430_00), payment.refund(30_00)]
            events += [payment.dispute(400_00, fraud=seed < 4, stage=stage) for stage in ("filed", "won")]
        await send(
            *requests[: seed // 2 + seed % 2], *random.sample(events * 2, 2 * len(events))[: len(events)]
        )
        await asyncio.gather(*map(send, events))
        expected = [400, 400, "FRAUD" if seed < 4 else None] if cleared else [470, 0, None]
        assert await stored(payment, "netAmount", "chargebackTotal", "label") == expected, seed
        assert await stored(payment, "amount", "status") == [400, "APPROVED"]


async def test_a_dispute_that_comes_first_of_all_waits_for_its_payment(processor, send, stored):
    payment = processor()
    payment.request(25_00)
    await send(*reversed([payment.answered(True), payment.clear(25_00), payment.dispute(25_00)]))
    assert await stored(payment, "chargebackTotal", "label") == [25, "FRAUD"]


async def test_a_retry_gets_the_first_answer_and_counts_once(processor, api, send, stored):
    payment = processor()
    first = payment.request(10_00)
    assert all(map(payment.approves, await asyncio.gather(*(send(first) for _ in range(4)))))
    await send(payment.answered(True))
    await send(raised := payment.request(5_00))
    await save_rule(api.ask, "all", "amount > 0", "BLOCK")
    assert payment.approves(await send(first))
    assert payment.approves(await send(raised))
    assert await stored(payment, "netAmount") == [15]


async def test_the_processor_has_the_last_word_on_what_was_approved(processor, api, send, stored):
    await save_rule(api.ask, "large", "amount > 100", "BLOCK")
    allowed, blocked = processor(), processor()
    await send(allowed.request(50_00), allowed.answered(False, "insufficient_funds"))
    assert await stored(allowed, "outcome", "status", "declineReason", "netAmount") == [
        "ALLOW",
        "DECLINED",
        "insufficient_funds",
        0,
    ]
    await send(blocked.request(200_00), blocked.answered(True), blocked.request(1_00))
    await send(event := blocked.answered(True), event)
    assert await stored(blocked, "outcome", "status", "netAmount") == ["BLOCK", "APPROVED", 201]


async def test_a_hold_that_expires_is_released_and_may_still_be_cleared(processor, send, stored):
    payment = processor()
    await send(payment.request(80_00), payment.answered(True), payment.reverse(30_00), payment.expire())
    assert await stored(payment, "netAmount") == [0]
    await send(payment.clear(45_00))
    assert await stored(payment, "netAmount") == [45]


async def test_amounts_are_read_in_each_currencys_minor_unit(processor, send, stored):
    expected = {
        "usd": 12.34,
        "jpy": 1234,
        "kwd": 1.234,
        "huf": 12.34,
        "isk": 12.34 if processor is Stripe else 1234,
    }
    for currency, amount in expected.items():
        await send((payment := processor(currency)).request(1234))
        assert await stored(payment, "amount") == [amount], currency


async def test_a_request_fills_the_fields_that_rules_read(processor, api, send):
    payment, yen = processor(), {"amount": 3291, "currency": "JPY"}
    if processor is Stripe:
        await send(payment.request(21_39, merchant_amount=3291, merchant_currency="jpy"))
    else:
        await send(
            payment.request(0, amounts={"cardholder": {"amount": 21_39, "currency": "USD"}, "merchant": yen})
        )
    condition = """billing_amount == 21.39 and merchant == "Harbour Hotel" and mcc == 7011 and country == "US"
        and location == "San Francisco, CA" and network == "VISA" and three_d_secure is not None
        and attributes.merchant_amount == 3291 and attributes.merchant_currency == "JPY"
        and attributes.network_risk_score == 12 and type is not None and card is not None"""
    found = await api.ask("query ($c: String!) { backtest(condition: $c) { hitCount } }", {"c": condition})
    assert found["backtest"]["hitCount"] == 1


async def test_what_cannot_be_stored_is_declined_and_kept_among_the_rejected_rows(processor, api):
    payment = processor("zzz")
    assert not payment.approves(await api.http.post(**payment.request(5_00).signed()))
    response = await api.http.post(**payment.answered(False).signed())
    assert response.status_code == 200
    assert "ISO 4217" in response.json()["rejected"]
    rows = (await api.ask("{ rejectedRows { nodes { source } } }"))["rejectedRows"]["nodes"]
    assert rows == [{"source": f"POST /processors/{processor.__name__.lower()}"}] * 2


async def test_stripe_is_told_of_a_challenge_until_it_is_passed_and_of_a_response_code(api, send):
    await save_rule(api.ask, "step-up", "amount > 100", "CHALLENGE")
    await save_rule(api.ask, "gambling", "mcc == 7995", "BLOCK", responseCode="57")
    await save_rule(api.ask, "odd", "amount == 7", "REVIEW")
    calls = (
        Stripe().request(500_00),
        Stripe(verified_by_fraud_challenge=True).request(500_00),
        Stripe(mcc="7995").request(1_00),
        Stripe().request(7_00),
    )
    assert [(await send(call)).json() for call in calls] == [
        {"approved": False, "send_fraud_challenges": ["sms"]},
        {"approved": True},
        {"approved": False, "metadata": {"swipewatch_response_code": "57"}},
        {"approved": True},
    ]


async def test_a_stripe_transaction_with_no_authorisation_is_a_payment_of_its_own(send, stored):
    payment = Stripe()
    forced, credit = payment.clear(12_00, authorization=None), payment.refund(5_00, authorization=None)
    await send(payment.dispute(12_00), forced, credit, forced)
    forced, credit = (call.body["data"]["object"]["id"] for call in (forced, credit))
    assert await stored(forced, "netAmount", "status", "label") == [12, "APPROVED", "FRAUD"]
    assert await stored(credit, "netAmount") == [-5]


async def test_lithic_gets_a_result_that_fits_the_outcome_and_the_code(api, send):
    await save_rule(api.ask, "step-up", "amount > 100", "CHALLENGE")
    for mcc, code in {"7995": "57", "6011": "velocity_exceeded", "5993": "APPROVED"}.items():
        await save_rule(api.ask, mcc, f"mcc == {mcc}", "BLOCK", responseCode=code)

    def passed(time):
        return {"status": "COMPLETED", "completed_at": f"2024-03-09T{time}:00Z"}

    expected = [
        (Lithic(), "CHALLENGE"),
        (Lithic(transaction_initiator="MERCHANT"), "SUSPECTED_FRAUD"),
        (Lithic(latest_challenge=passed("11:58")), "APPROVED"),
        (Lithic(latest_challenge=passed("09:00")), "CHALLENGE"),
        (Lithic(mcc="7995", latest_challenge=passed("11:58")), "UNAUTHORIZED_MERCHANT"),
        (Lithic(mcc="6011"), "VELOCITY_EXCEEDED"),
        (Lithic(mcc="5993"), "SUSPECTED_FRAUD"),
        (Lithic(status="BALANCE_INQUIRY"), "APPROVED"),
    ]
    for payment, result in expected:
        assert (await send(payment.request(500_00))).json() == {"result": result, "token": payment.id}
    assert (await api.ask(COUNT))["activity"]["metrics"]["count"] == len(expected) - 1


@pytest.mark.parametrize(
    ("events", "amount", "net"),
    [
        ([("AUTHORIZATION", 100), ("AUTHORIZATION_ADVICE", 4500)], 1, 45),
        ([("AUTHORIZATION", 9000), ("AUTHORIZATION_ADVICE", 4500)], 90, 45),
        (
            [
                ("AUTHORIZATION", 9000),
                ("CLEARING", 2000),
                ("CLEARING", 3000),
                ("CORRECTION_CREDIT", -500, "CREDIT"),
            ],
            90,
            45,
        ),
        ([("FINANCIAL_AUTHORIZATION", 6000), ("RETURN", -1500, "CREDIT")], 60, 45),
        ([("CLEARING", 4500)], 45, 45),
        ([("CREDIT_AUTHORIZATION", -5000, "CREDIT"), ("RETURN", -4500, "CREDIT")], -50, -45),
        ([("RETURN", -4500, "CREDIT"), ("RETURN_REVERSAL", 4500)], -45, 0),
    ],
)
async def test_each_of_lithics_flows_ends_at_its_net_amount(send, stored, events, amount, net):
    payment = Lithic()
    await send(*(payment.event(*event) for event in events))
    assert await stored(payment, "amount", "netAmount") == [amount, net]


async def test_lithics_event_token_tells_an_equal_increment_from_a_retry(send, stored):
    payment = Lithic()
    await send(
        *(payment.request(10_00, event_token=token) for token in ("first", "first", "second", "second"))
    )
    assert await stored(payment, "netAmount") == [20]


async def test_a_managed_dispute_moves_the_chargeback_total_with_its_money(send, stored):
    payment = Lithic()
    steps = [
        {"amount": 50_00},
        {"amount": 50_00, "polarity": "CREDIT"},
        {"amount": 20_00, "polarity": "DEBIT"},
    ]
    dispute = {
        "event_type": "dispute_transaction.updated",
        "currency": "USD",
        "transaction_series": {"related_transaction_token": payment.id},
        "events": [
            {"token": f"e{n}", "created": "2024-04-01T00:00:00Z", "data": step}
            for n, step in enumerate(steps)
        ],
    }
    await send(payment.clear(50_00), Call("lithic", dispute), Call("lithic", dispute))
    assert await stored(payment, "chargebackTotal", "label") == [30, None]


async def test_lithics_requests_get_the_account_that_its_events_gave_the_card_until_erasure(api, send):
    await api.ask(SAVE_ACCOUNTS, {"all": [{"id": Lithic.ACCOUNT, "attributes": {"frozen": True}}]})
    await save_rule(api.ask, "frozen", "account.frozen", "BLOCK")
    first = Lithic()
    assert Lithic.approves(await send(first.request(5_00)))
    await send(event := first.answered(True))
    assert not Lithic.approves(await send(Lithic().request(5_00)))

    erase = "mutation ($id: ID!) { eraseAccount(id: $id) { transactionCount } }"
    assert (await api.ask(erase, {"id": Lithic.ACCOUNT}))["eraseAccount"]["transactionCount"] == 2
    await send(event)
    assert await api.worker.runtime.db.fetch("SELECT FROM card_accounts") == []
