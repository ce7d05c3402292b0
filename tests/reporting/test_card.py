from hypothesis import given
from hypothesis import strategies as st
from made_results import make_evaluation, make_result
from markdown_it import MarkdownIt

from affetto.reporting.card import model_card, table


def test_a_card_says_what_a_user_must_know_before_use():
    result = make_result(right=lambda row: 0.8 if row.gender == "female" else 0.6)
    card = model_card(result.provenance, result.metrics)
    for fact in ("**70.0%**", "| UAR, male speakers | 60.0 |", "acted", "non-commercial", "AI Act"):
        assert fact in card
    assert "much weaker outside its corpus" in card


def test_a_score_on_another_corpus_stands_beside_the_headline():
    result = make_result()
    card = model_card(result.provenance, result.metrics, [make_evaluation(result, "nemo")])
    assert "on nemo, its UAR is **50.0%**" in card.partition("## ")[0]
    assert "no such score" not in card


def test_a_card_opens_with_its_caveats():
    result = make_result(demo=True, protocol="clips")
    opening = model_card(result.provenance, result.metrics).partition("70.0")[0]
    assert "demo" in opening
    assert "speakers seen in training" in opening


@given(st.text("a _*`|<>[]()!&#~\\\n", min_size=1).filter(str.strip))
def test_a_users_words_stay_text_in_markdown(words):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table(["head"], [[words]]))
    _, cell = (token for token in tokens if token.type == "inline")
    assert [(part.type, part.content) for part in cell.children] == [
        ("text", " ".join(words.split()))
    ]


def test_a_card_says_when_its_calibration_error_is_not_the_bundles():
    result = make_result()
    assert "not calibrated" in model_card(result.provenance, result.metrics)
    assert "not calibrated" not in model_card(result.provenance, result.metrics | {"coverage": 0.9})


def test_an_earlier_releases_evaluation_is_not_shown_as_a_users_score():
    result = make_result()
    old = make_evaluation(result, "nemo", emotions=["anger", "sadness"])
    for key in ("answers", "scored", "left_out", "outside_task"):
        del old[key]
    card = model_card(result.provenance, result.metrics, [old])
    assert "Outside it" not in card
    for fact in ("is 50.0%", "chance is 50.0", "answer only with the tested emotions"):
        assert fact in card


def test_a_model_of_many_corpora_has_one_table_of_its_test_corpora():
    result = make_result(protocol="corpora")
    evaluations = [make_evaluation(result, name) for name in ("nemo", "urdu")]
    evaluations[1]["outside_task"] = 7
    opening = model_card(result.provenance, result.metrics, evaluations).partition("## ")[0]
    rows = [line.split(" | ") for line in opening.splitlines() if line.startswith("|")][2:]
    assert [(row[0], row[2]) for row in rows] == [("| nemo", "50.0"), ("| urdu", "50.0")]
    assert "urdu. Left out: 7 clips" in opening
    assert "Outside it" not in opening


def test_one_sentence_names_the_corpora_that_are_not_for_commercial_use():
    result = make_result()
    (first,) = result.provenance.origins
    others = {"b": "CC BY 4.0", "c": "non-commercial"}
    origins = [first, *(first.model_copy(update={"name": x, "licence": others[x]}) for x in others)]
    card = model_card(result.provenance.model_copy(update={"origins": origins}), result.metrics)
    assert card.count("treat this model") == 1
    assert f"{first.name} and c are for non-commercial use" in card
