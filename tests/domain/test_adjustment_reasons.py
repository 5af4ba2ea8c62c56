from swipewatch.domain.adjustment_reasons import is_fraud_reason

FRAUD = [
    *("10.4", "Mastercard 4837", "F29", "fr2", "4540", "UA02", "Reason code 10.4", "Visa RC: 10.1"),
    *(
        "10.1 EMV Liability Shift Counterfeit Fraud",
        "4863 Cardholder Does Not Recognize",
        "UA11 Claims fraud",
    ),
    *("fraudulent", "FRAUD_CARD_NOT_PRESENT", "Casino fraud", "Lost or stolen card", "Unauthorised"),
]
OTHER = [
    *("Visa 13.1", "4853", "10.45", "C08", "Order 4837", "duplicate", "GOODS_SERVICES_NOT_RECEIVED"),
    *("13.4 Counterfeit Merchandise", "Counterfeit goods", "Parcel stolen", "13.2 Unauthorised renewal"),
    *("not fraud", "No fraud", "non-fraud", "NONFRAUD", "13.1 (not fraudulent)"),
]


def test_a_reason_means_fraud_by_its_code_or_else_by_its_words():
    assert list(filter(is_fraud_reason, FRAUD + OTHER)) == FRAUD
