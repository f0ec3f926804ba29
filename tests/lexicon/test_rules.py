import pytest
from recordings import put

from phonokern.core.errors import FileError
from phonokern.formats.records import Pronunciation
from phonokern.formats.rule_table import read_rule_table
from phonokern.lexicon.dictionary import prepare_dictionary
from phonokern.lexicon.tokens import Tokeniser

RULES = {"a": [("a",)], "ng": [("ŋ",)], "x": [("k", "s")], "h": [()]}


@pytest.mark.parametrize(
    "text",
    [
        "a\ta\nng\tŋ\nx\tk s\nh\t\n",
        "a a\nng   ŋ\nx k s\nh\n",
        "a\ta\nng\tŋ\nx\tk\ts\nh\t∅\n",
        "# by Ana\na -> a  # as in father\nng→ŋ\n\nx => k s\nh ->\n",
        "a > a\nng = ŋ\n// foreign\nx : k s\nh > 0\n",
        "⟨a⟩ → /a/\n<ng> → [ŋ]\nx → /k s/\nh → Ø\n",
        "letter,sound\na,a\nng,ŋ\nx,k s\nh,\n",
        'My alphabet;;\n;;\n"IPA";"Example";"Grapheme"\n'
        "a;father;a\nŋ;sing;ng\nk s;box;x\n;hour;h\n",
        "Grapheme\tFrequency\tIPA\na\t31\ta\nng\t2\tŋ\nx\t1\tk s\nh\t4\tNULL\n",
        "Our alphabet\n\nбуква\tзвук\na\ta\nng\tŋ\nx\tk s\nh\n",
        "lettre\tprononciation\na\ta\nng\tŋ\nx\tk s\nh\t-\n",
        "a\ta\tas in father\nng\tŋ\nx\tk s\tbox\nh\t\tnever said\n",
        "| letter | IPA |\n|---|---|\n| a | a |\n| ng | ŋ |\n| x | k s |\n| h | |\n",
    ],
)
def test_tables_as_linguists_keep_them(tmp_path, text):
    assert read_rule_table(put(tmp_path / "rules", text)) == RULES


def test_signs_are_letters_and_a_cell_may_list_several(tmp_path):
    table = read_rule_table(put(tmp_path / "rules", "'\tʔ\n:\tː\na, á\ta\nc\tk, s\n#\tʃ\n>\tʔ\n"))
    assert table == {
        **{sign: [(phone,)] for sign, phone in zip("':aá#>", "ʔːaaʃʔ", strict=True)},
        "c": [("k",), ("s",)],
    }


@pytest.mark.parametrize("line", ["c -> s / _e", "these are the vowels", "\tk"])
def test_a_line_that_is_no_rule_is_named(tmp_path, line):
    with pytest.raises(FileError, match="line 2"):
        read_rule_table(put(tmp_path / "rules", f"a\ta\n{line}\nb\tb\n"))


def said(lexicon, text):
    words = Tokeniser(lexicon).words(text)
    return [" ".join(lexicon[word.keys[0]][0].phones) if word.keys else None for word in words]


@pytest.mark.parametrize(
    ("rules", "text", "wanted"),
    [
        ("n=n,d=d,nd=ⁿd,ndz=ⁿdz,a=a,aa=aː", "Ndzaaa nda-na", ["ⁿdz aː a", "ⁿd a n a"]),
        ("a=a,x=k s,h=", "haxa h", ["a k s a", None]),
        ("n=n,g=g,ng=ŋ,g̃=ɣ", "ng ng̃", ["ŋ", "n ɣ"]),
        ("a=a,'=ʔ,7=ʔ,:=ː", "’a7a: a'.", ["ʔ a ʔ aː", "a ʔ"]),
        ("a=a,t=t,T=ʈ", "Ata Ta ta", ["a t a", "ʈ a", "t a"]),
        ("e=e,e$=,^h=h,h=x", "hehe", ["h e x"]),
        ("a=a,b=b", "'ab' abc áb 12", ["a b", None, "á b", None]),
        ("a=a,aa=aː,b=β,ω=ɔ", "Bá báa báá bώ ába-bà", ["β á", "β áː", "β áː", "β ɔ́", "á β a β à"]),
        ("a=a,á=ɑ,e=e,ai=a i,ye=j e", "á é aí yé", ["ɑ", "é", "a í", "j é"]),
        ("a=a,an=ã,nd=ⁿd,n=n,m=m", "án ńda ḿa", ["ã́", "ⁿd a", "ḿ a"]),
        ("a=a,n=n,s=s", "ña ša ã́ ác", ["n a", "s a", "á", None]),
        ("e=e,e$=,f=f", "fe fé", ["f", "f é"]),
        ("a=AA1,i=IY1,b=B", "bá", ["B AA1"]),
        ("a=a,e=E,m=m", "mé ma˥˩ ma1ma2 7a", ["m E", "m a˥˩", "m a1 m a2", None]),
        ("क=k", "कु", [None]),
    ],
)
def test_the_longest_match_comes_first(rules, text, wanted):
    table = dict(rule.split("=") for rule in rules.split(","))
    assert said(prepare_dictionary({}, table), text) == wanted


def test_rules_that_change_no_letter_leave_the_tones_as_they_are_without_rules():
    text = "Wáá ngώ ámi-ɛ̌ ńdzɛ̀ ma˧˥"
    rules = {letter: letter for letter in "wangωmiɛdz"}
    assert said(prepare_dictionary({}, rules), text) == said(prepare_dictionary({}), text)


def test_the_dictionary_goes_before_the_rules_and_new_rules_replace_what_old_ones_gave():
    old = prepare_dictionary({"ab": [Pronunciation(("x",))]}, {"a": "a", "b": "b"})
    trained = old | {"ba": old["ba"]}
    assert said(trained, "ab ba") == ["x", "b a"]
    assert said(prepare_dictionary(trained, {"a": "ɑ", "b": "β"}), "ab ba") == ["x", "β ɑ"]
