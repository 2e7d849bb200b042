from benchmarks import single


def test_the_number_of_cores_changes_no_value(songs):
    found = []
    for count in (1, 5):
        found.append(single.score("data/one.wav", "data/two.wav", ["visqol"], workers=count))
    assert found[0] == found[1]
    assert len({value.value for value in found[0]}) == 12
