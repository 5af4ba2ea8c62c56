import pytest

from swipewatch.domain.words import has_beginnings, words_of
from tests.factories import sent

MERCHANTS = [
    *("Café Zoë", "CAFE ZOE", "McDonald's", "McDonald\u2019s #12", "MCDONALDS", "MCDONALD S"),
    *("L'Atelier", "Smørrebrød Łódź", "İSTANBUL", "Καφές", "がっこう", "किताब"),
]
SEARCHES = {
    "cafe zoe": ["Café Zoë", "CAFE ZOE"],
    "CAFE\u0301 zoë": ["Café Zoë", "CAFE ZOE"],
    "mcdonalds": ["McDonald's", "McDonald\u2019s #12", "MCDONALDS"],
    "mcdonald\u2019s": ["McDonald's", "McDonald\u2019s #12", "MCDONALDS", "MCDONALD S"],
    "'mcdonald's 12'": ["McDonald\u2019s #12"],
    "atelier": ["L'Atelier"],
    "smorrebrod lodz": ["Smørrebrød Łódź"],
    "istanbul": ["İSTANBUL"],
    "καφες": ["Καφές"],
    # In these scripts a mark makes another letter, and is no accent.
    "がっ": ["がっこう"],
    "かっ": [],
    "किता": ["किताब"],
    "कताब": [],
}


@pytest.mark.parametrize(("text", "found"), SEARCHES.items())
def test_a_name_is_matched_whatever_its_accents_and_apostrophes(text, found):
    assert [name for name in MERCHANTS if has_beginnings(name, words_of(text))] == found


async def test_the_text_filter_matches_the_same_names(ask, record):
    await record(*(sent(merchant=name) for name in MERCHANTS))
    search = """query ($text: String) {
        activity(where: {text: $text}) { groups(by: [MERCHANT]) { nodes { key } } } }"""
    for text, found in SEARCHES.items():
        groups = (await ask(search, {"text": text}))["activity"]["groups"]["nodes"]
        assert {group["key"][0] for group in groups} == set(found), text
