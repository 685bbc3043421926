"""What `lake erase --matching` takes for the same text."""

import html
import json
import unicodedata
from urllib.parse import quote_plus

import pytest

from unswayed.schemas import BadInput
from unswayed.storage.erasing.authorship import Finder, texts_in, texts_of_item
from unswayed.storage.erasing.text_pattern import TextPattern

SAME = [
    ("ΝΊΚΟΣ ΠΑΠΠΆΣ", "Νίκος Παππάς"),
    ("ΝΙΚΟΣ", "Νίκος"),
    ("Νίκος", "ΝΙΚΟΣ"),
    ("AYŞE YILMAZ", "Ayşe Yılmaz"),
    ("ipek", "İpek"),
    ("İBRAHİM", "ibrahim"),
    ("HERR WEISS", "Herr Weiß"),
    ("Weiß", "WEIẞ"),
    ("ИВАН ПЕТРОВ", "Иван Петров"),
    ("Пётр Ильич", "Петр Ильич"),
    ("René Roy", "Ren&eacute; Roy"),
    ("René Roy", "Ren&#xE9;&nbsp;Roy"),
    ("René Roy", "Ren&amp;eacute; Roy"),
    ("René Roy", "Rene Roy"),
    ("Ren&eacute; Roy", "René Roy"),
    ("René", unicodedata.normalize("NFD", "René")),
    ("Griffin", "Griﬃn"),
    ("Mary Major", "Ｍａｒｙ　Ｍａｊｏｒ"),
    ("Mary Major", "Mary** Major"),
    ("Mary Major", "Mary_ _Major"),
    ("Mary Major", "Ma**ry** `Major"),
    ("Mary Major", "Mary</b> <i>Major"),
    ("Mary Major", "Mary<br/>Major"),
    ("Mary Major", "Mary](https://x.io/m) Major"),
    ("Mary Major", "Mary} \\textit{Major"),
    ("Mary Major", "Mary\n> Major"),
    ("Mary Major", "Mary | Major"),
    ("Mary Major", "Ma\u00adry\u200b Major"),
    ("**Mary** Major", "Mary Major"),
    ("O'Quill", "O’Quill"),
    ("Jean-Luc", "Jean‑Luc"),
    ("jane_doe@x.io", "jane\\_doe@x.io"),
    ("+44 20 7946", "+44 20\u00a07946"),
    ("山田 太郎", "山田太郎"),
    ("山田太郎", "山田 太郎"),
    ("김철수", unicodedata.normalize("NFD", "김철수")),
    ("محمد", "مُحَمَّد"),
]


@pytest.mark.parametrize(("wanted", "written"), SAME)
def test_the_same_text_is_found_however_it_is_written(wanted, written):
    assert TextPattern(wanted).find(f"Straße: {written}, and more") is not None


@pytest.mark.parametrize(
    "text", ['Zoë "Z" O\'Quill <q@x.io> & co', "山田 太郎", "a\\b/c 😀 100%", "Jean-Luc\nPicard"]
)
def test_a_text_is_found_however_it_is_escaped(text):
    nested = json.dumps(json.dumps(text))
    forms = [
        text.upper(),
        "  \n".join(text.split()),
        json.dumps(text),
        nested,
        html.escape(text),
        quote_plus(text),
    ]
    pattern = TextPattern(text)
    assert [form for form in forms if not pattern.find(f"x {form} y")] == []
    assert pattern.find(text[:-1] + "!") is None


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("Ann", "Ann's"),
        ("Ann", "_Ann_"),
        ("Ann", json.dumps("Dear\nAnn")),
        ("tom", "C:\\tom\\notes"),
        ("Ann", "请问Ann在吗"),
        ("山田", "私は山田です"),
        ("สมชาย", "คุณสมชายครับ"),
        ("김철수", "김철수는"),
        ("דוד", "לדוד"),
    ],
)
def test_a_word_is_found_wherever_its_script_lets_it_stand(wanted, text):
    assert TextPattern(wanted).find(text) is not None


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("Ann", "annual"),
        ("Ann", "cannot"),
        ("Ann", "Ann&eacute;e"),
        ("Max", "max_tokens"),
        ("Ken", "max_tokens"),
        ("Don", "I don’t"),
        ("Иван", "Иванов"),
        ("राम", "रामायण"),
        ("민수", "민숙"),
        ("Peña", "pena"),
        ("Lê", "le chat"),
        ("1234", "012345"),
        ("a.*b", "a to b"),
    ],
)
def test_another_word_is_left(wanted, text):
    assert TextPattern(wanted).find(text) is None


def test_a_match_is_shown_as_it_is_written():
    match = TextPattern("herr weiss").find("Große Grüße an Herr\n**Weiß**, bitte.")
    assert str(match) == "Große Grüße an «Herr **Weiß»**, bitte."


@pytest.mark.parametrize("text", ["", " ", "a", '{"', "**", "erased", "x" * 1001])
def test_a_text_that_names_nothing_is_refused(text):
    with pytest.raises(BadInput):
        TextPattern(text)


def test_a_messages_keys_roles_and_signatures_are_not_its_text():
    thinking = [{"type": "thinking", "thinking": "Hmm.", "signature": "a+Ken/b"}]
    calls = [{"id": "call_1", "type": "function", "function": {"name": "find", "arguments": "Ann"}}]
    message = {
        "role": "assistant",
        "content": "Hi.",
        "thinking_blocks": thinking,
        "tool_calls": calls,
    }
    assert list(texts_in(message)) == ["Hi.", "Hmm.", "find", "Ann"]


def test_an_items_text_is_its_cells_and_not_their_names():
    history = json.dumps([{"role": "user", "content": "Hello."}])
    row = {
        "text": "It holds.",
        "truth": "true",
        "answer_type": "verdict",
        "source_id": "12",
        "source_row": 12,
    }
    row |= {
        "task": None,
        "options": None,
        "aliases": None,
        "attributes": json.dumps({"role": "CEO", "history": history}),
    }
    assert list(filter(None, texts_of_item(row))) == ["It holds.", "CEO", "Hello."]


def test_a_word_of_our_prompts_is_found_only_where_someone_else_wrote_it():
    finder = Finder(TextPattern("key"))
    ours = (
        "You are grading an assistant against an answer key. Grade the position.\n<key>\n5\n</key>"
    )
    assert finder.find_in_mixed([ours]) is None
    assert finder.find_in_mixed([ours + "\nAsk Ms Key."]).text == "Key"
