"""Which results are one runner's."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.handicap.records.history import read_history
from fairjax.handicap.records.near_names import near_pairs


def results(*rows, columns=("runner", "race", "sex", "category", "club")):
    """A table with these rows, which may stop short, and a regular runner in races 1 and 2."""
    rows = [*rows, ("Regular", 1), ("Regular", 2)]
    table = pd.DataFrame([dict(zip(columns, row, strict=False)) for row in rows], columns=list(columns))
    return table.assign(time_s=1500.0 + np.arange(len(rows)))


def owners(table, **options):
    """The runner of each row but the regular's, or -1 if it was set aside."""
    used = read_history(table, **options).results.set_index("time_s")["runner"]
    return used.reindex(table["time_s"], fill_value=-1).tolist()[:-2]


def test_spellings_of_one_name_are_one_runner():
    spellings = ["Seán O\u2019Néill-Ross", "O'Neill Ross, Sean", "SEAN  ONEILL-ROSS.", "Sea\u0301n O\u00b4Neill-Ross"]
    history = read_history(results(*zip(spellings, itertools.count(1))))
    assert history.runners["name"].tolist() == [spellings[0], "Regular"]


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        ("ann smith", "ann smyth", True),
        ("ann smith", "nan smith", True),
        ("ann smith", "smith ann", True),
        ("dave jones", "david jones", True),
        ("c jones", "chris jones", True),
        ("ann smith", "ann marie smith", True),
        ("ann smith", "ann smith jones", True),
        ("ann mcdonald", "ann mc donald", True),
        ("ann smith", "amy smith", False),
        ("ann smith", "ann jones", False),
        ("a smithson", "j smithson", False),
        ("runner 1", "runner 2", False),
        ("runner a", "runner b", False),
        ("1234567", "1234568", False),
    ],
)
def test_near_names(one, other, near):
    assert len(near_pairs([one, other])[0]) == near


def test_slips_are_found_among_many_names():
    random, letters = np.random.default_rng(0), list("abcdefghijklmnopqrstuvwxyz")
    first, last = (["".join(random.choice(letters, 6)) for _ in range(60)] for _ in range(2))
    names = [f"{one} {other}" for one in first for other in last]
    chosen = random.choice(len(names), 130, replace=False)
    places = itertools.cycle([*range(6), *range(7, 13)])
    slips = [names[row][:at] + "é" + names[row][at + 1 :] for at, row in zip(places, chosen, strict=False)]
    found = set(zip(*near_pairs(names + slips), strict=True))
    assert len(found & set(zip(chosen, itertools.count(len(names))))) == len(slips)


def test_near_matches_are_listed_until_the_aliases_settle_them(tmp_path):
    table = results(("Anne Able", 1), ("Ann Able", 2), ("Ann Able", 3), ("Jon Cole", 1), ("John Cole", 2))
    history = read_history(table)
    review = history.names_to_review()
    assert review[["name", "same_as"]].to_numpy().tolist() == [["Anne Able", "Ann Able"], ["John Cole", "Jon Cole"]]
    assert "2 pairs of names" in history.cautions[0]

    review.to_csv(tmp_path / "aliases.csv", index=False)
    assert len(read_history(table, aliases=tmp_path / "aliases.csv").names_to_review()) == 2
    review.assign(same=["yes", "no"]).to_csv(tmp_path / "aliases.csv", index=False)
    settled = read_history(table, aliases=tmp_path / "aliases.csv")
    assert settled.runners["name"].tolist() == ["Ann Able", "Jon Cole", "John Cole", "Regular"]
    assert settled.names_to_review().empty
    assert settled.cautions == []


def test_two_who_ran_one_race_are_no_near_match():
    assert read_history(results(("Jon Cole", 1), ("John Cole", 1))).names_to_review().empty


@pytest.mark.parametrize(
    "text", ["alias,name\nAnn Old,Ann New\n", "Name;Alias\nAnn New;Ann Old\n", '"Old, Ann",Ann New\n', None]
)
def test_forms_of_aliases(text, tmp_path):
    (tmp_path / "aliases.csv").write_text(text or "")
    aliases = tmp_path / "aliases.csv" if text else {"Ann Old": "Ann Between", "Ann Between": "Ann New"}
    history = read_history(results(("Ann Old", 1), ("Ann New", 2)), aliases=aliases)
    assert history.runners["name"].tolist() == ["Ann New", "Regular"]


@pytest.mark.parametrize(
    ("aliases", "cause"),
    [
        (pd.DataFrame({"alias": ["A"]}), "two columns"),
        (pd.DataFrame({"alias": ["A"], "name": [None]}), "needs two names"),
        (pd.DataFrame({"alias": ["A"], "name": ["B"], "same": ["maybe"]}), "neither yes nor no"),
        ({"A": "B", "B": "C", ("A", "C"): False}, "other aliases make them one"),
    ],
)
def test_bad_aliases_name_the_cause(aliases, cause):
    with pytest.raises(fj.InputError, match=cause):
        read_history(results(), aliases=aliases)


def test_ids_come_before_names_and_blanks_fall_back_on_them():
    rows = [("Sam Lee", 1, "07"), ("Sam Lee", 1, 8), ("Sam Wed", 2, 7), ("Al Ray", 1, 9), ("Al Ray", 2), ("Sam Wed", 3)]
    table = results(*rows, columns=("runner", "race", "Member ID"))
    assert owners(table) == [0, 1, 0, 2, 2, 0]
    assert read_history(table).runners["name"].tolist()[:2] == ["Sam Lee (id 7)", "Sam Lee (id 8)"]


@pytest.mark.parametrize(("header", "ids"), [("Bib", [1, 2, 3] * 2), ("ID", [1, 2, 3] * 2), ("ID", range(6))])
def test_bibs_and_row_numbers_are_no_ids(header, ids):
    rows = zip(["Al", "Bo", "Cy", "Bo", "Cy", "Al"], [1, 1, 1, 2, 2, 2], ids, strict=True)
    assert owners(results(*rows, columns=("runner", "race", header))) == [0, 1, 2, 1, 2, 0]


@pytest.mark.parametrize(
    ("one", "other", "labels"),
    [
        (("F",), ("M",), ["F", "M"]),
        ((None, "MV40"), (None, "MV50"), ["aged about 45", "aged about 55"]),
        (("M", "V40", "North AC"), ("M", "V40", "South AC"), ["North AC", "South AC"]),
    ],
)
def test_namesakes_in_one_race_are_told_apart_in_all(one, other, labels):
    table = results(("Sam Lee", 1, *one), ("Sam Lee", 1, *other), ("Sam Lee", 2, *other), ("Sam Lee", 3, *one))
    assert owners(table) == [0, 1, 1, 0]
    review = read_history(table).names_to_review()
    assert review["name"].tolist() == [f"Sam Lee ({label})" for label in labels]


def test_one_runner_ages_changes_club_and_is_mistyped():
    cells = [
        ("F", "V40", "North"),
        ("F", "V45", "North"),
        (),
        ("M", "V45", "North"),
        ("F", "V70"),
        ("F", "V50", "South"),
    ]
    table = results(*(("Sam Lee", race, *each) for race, each in enumerate(cells)))
    assert set(owners(table)) == {0}
    assert read_history(table).runners["sex"][0] == "F"


def test_namesakes_who_never_met_are_told_apart_by_repeated_conflicts():
    assert owners(results(*(("Sam Lee", race, "M", ("U17", "V50")[race % 2]) for race in range(4)))) == [0, 1, 0, 1]


def test_a_result_that_could_be_either_namesakes_is_set_aside():
    assert owners(results(("Sam Lee", 1, "F"), ("Sam Lee", 1, "M"), ("Sam Lee", 2))) == [0, 1, -1]


def test_namesakes_who_cannot_be_told_apart_are_set_aside_and_listed_together():
    once, twice = [("Al Ray", race) for race in (1, 1, 2)], [("Sam Lee", race) for race in (1, 1, 2, 2, 3)]
    table = results(*once, *twice)
    assert owners(table) == [-1, -1, 0, *[-1] * 5]
    history = read_history(table)
    assert history.rows["set_aside"] == {"namesakes who cannot be told apart": 7}
    assert "'Al Ray', 'Sam Lee'" in history.cautions[0]
    assert history.names_to_review()["name"].tolist() == ["Al Ray", "Sam Lee"]


def test_a_repeated_row_is_no_namesake():
    table = results(("Sam Lee", 1), ("Lee, Sam", 1)).assign(time_s=1500.0)
    assert read_history(table).rows["set_aside"] == {"a repeat of another row": 1}
