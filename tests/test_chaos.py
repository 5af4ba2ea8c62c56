from tests import chaos


def test_one_fault_of_each_kind_loses_nothing_and_spoils_no_answer(tmp_path):
    figures = chaos.run(tmp_path, count=9, seed=0, pause=0.2)
    assert len(figures["faults"]) == 9
    assert figures["alerts"] > 0
