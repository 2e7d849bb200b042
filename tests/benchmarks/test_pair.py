from benchmarks import single


def test_the_number_of_cores_changes_no_value(songs, monkeypatch):
    found = []
    for count in (1, 5):
        monkeypatch.setattr(single, "cores", lambda count=count: count)
        found.append(single.score("data/one.wav", "data/two.wav", ["visqol"]))
    assert found[0] == found[1]
    assert len({value.value for value in found[0]}) == 12
