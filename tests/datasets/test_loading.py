"""Files as people save them."""

import gzip

import pytest

from surprise_ext import load_ratings

EXPECTED = [("1", "10", 4.5), ("1", "20", 3.0), ("2", "10", 1.0)]


@pytest.fixture
def load(tmp_path):
    def load(content, **arguments):
        path = tmp_path / "ratings.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_ratings(path, **arguments)

    return load


def triples(data):
    return [row[:3] for row in data.raw_ratings]


FORMS = {
    "tabs": "1\t10\t4.5\n1\t20\t3\n2\t10\t1",
    "commas": "1, 10, 4.5\n1 ,20 ,3 \n2,10,1e0\n",
    "decimal comma": "1;10;4,5\n1;20;3\n2;10;1\n",
    "quoted decimal comma": '1,10,"4,5"\n1,20,3\n2,10,1\n',
    "colons": "1::10::4.5::0\n1::20::3::0\n2::10::1::0\n",
    "pipes": "1|10|4.5\n1|20|3\n2|10|1\n",
    "spaces": "  1   10  4.5 \n  1\t20    3\n  2   10    1\n",
    "spaces and decimal comma": "1 10 4,5\n1 20 3,0\n2 10 1,0\n",
    "quotes": '"User-ID";"ISBN";"Book-Rating"\n"1";"10";"4.5"\n"1";"20";"3"\n"2";"10";"1"\n',
    "order": "RATING,movie_id,userId\n4.5,10,1\n3,20,1\n1,10,2\n",
    "extra columns": 'title,user,text,movieId,stars\nA,1,"x\ny",10,4.5\nB,1,,20,3\nA,2,z,10,1\n',
    "one unknown name": "user,gadget,rating\n1,10,4.5\n1,20,3\n2,10,1\n",
    "pandas index": ",user,item,rating\n7,1,10,4.5\n3,1,20,3\n9,2,10,1\n",
    "R index": '"user" "item" "rating"\n"1" 1 10 4.5\n"2" 1 20 3\n"3" 2 10 1\n',
    "titles": "Movie ratings\nExported, 2020\n\nuser,item,rating\n1,10,4.5\n1,20,3\n2,10,1\n",
    "padded titles": "User ratings;;\n;;\nuser;item;rating\n1;10;4,5\n1;20;3\n2;10;1\n",
    "wordy title": "User Item Rating\nuser\titem\trating\n1\t10\t4.5\n1\t20\t3\n2\t10\t1\n",
    "empty rows": "\n\n1,10,4.5\n\n , ,\n1,20,3\n,,\n2,10,1\n\n",
    "trailing separators": "user,item,rating,\n1,10,4.5,\n1,20,3,,\n2,10,1\n",
    "missing time": "user,item,rating,time\n1,10,4.5,9\n1,20,3,\n2,10,1,9\n",
    "Windows": "\ufeffuser,item,rating\r\n1,10,4.5\r\n1,20,3\r\n2,10,1\r\n",
    "CR": "1,10,4.5\r1,20,3\r2,10,1\r",
    "gzip": gzip.compress(b"\xef\xbb\xbf1,10,4.5\n1,20,3\n2,10,1\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ratings(load, form):
    data = load(FORMS[form])
    assert triples(data) == EXPECTED
    assert data.reader.rating_scale == (1, 4.5)


def test_row_numbers_without_a_header(load):
    rows = [(f"u{n % 2}", f"i{n}", n + 1.0) for n in range(6)]
    assert triples(load("".join(f"{n},{u},{i},{r}\n" for n, (u, i, r) in enumerate(rows)))) == rows


def test_users_who_count_up_are_not_row_numbers(load):
    for time in (0, 881250949):
        assert triples(load("".join(f"{n}::7::4::{time}\n" for n in range(6))))[5] == ("5", "7", 4)


def test_ids_stay_text_and_timestamps_are_kept(load):
    ids = ["007", "7", "NA", "null", "1e3", "a b", "é"]
    data = load("".join(f"{name}\t{name}\t2\t881250949\n" for name in ids))
    assert data.raw_ratings == [(name, name, 2, "881250949") for name in ids]


@pytest.mark.parametrize(
    "content",
    ["a,Rocky 2\nb,Jaws 3\n", "User\tItem\na\tRocky 2\nb\tJaws 3\n", "a;Rocky 2;1\nb;Jaws 3;1.0\n"],
)
def test_one_class_data(load, content):
    data = load(content)
    assert triples(data) == [("a", "Rocky 2", 1), ("b", "Jaws 3", 1)]
    assert data.reader.rating_scale == (0, 1)


def test_repeated_pairs_are_merged_with_one_warning(load):
    with pytest.warns(UserWarning, match="2 rating") as caught:
        assert triples(load("1,10,5\n1,20,3\n1,10,4\n2,10,1\n1,20,3\n")) == EXPECTED
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("content", "hint", "arguments", "expected"),
    [
        ("a,b,c\n1,10,4\n", "columns=", {"columns": ["B", "a", "c"]}, ("10", "1", 4)),
        ("a,b,c\n1,10,4\n", "columns=", {"columns": (0, 1, 2)}, ("1", "10", 4)),
        ("user,item,rating,score\n1,2,3,4\n", "columns=", {"columns": (0, 1, 3)}, ("1", "2", 4)),
        ("0,1,10,4\n1,1,20,3\n", "row numbers", {"columns": (1, 2, 3)}, ("1", "10", 4)),
        ("1,10,4,5\n1,20,3,0\n", "halves", {"columns": (0, 1, 2)}, ("1", "10", 4)),
        ("1,10,881250949\n", "Unix time", {"columns": (0, 1)}, ("1", "10", 1)),
        ("1,10,881250949\n", "rating_scale=", {"rating_scale": (0, 1e9)}, ("1", "10", 881250949)),
        ("1~10~4\n", "sep=", {"sep": "~"}, ("1", "10", 4)),
        ("1\t10\t1,234\n2\t10\t7\n", "decimal=", {"decimal": "."}, ("1", "10", 1234)),
        ("1;10;1.234\n2;10;7,5\n", "decimal=", {"decimal": ","}, ("1", "10", 1234)),
        ("é,10,4\n".encode("cp1252"), "encoding=", {"encoding": "cp1252"}, ("é", "10", 4)),
        ("é,10,4\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, ("é", "10", 4)),
    ],
)
def test_an_unclear_file_says_what_to_give(load, content, hint, arguments, expected):
    with pytest.raises(ValueError, match=hint):
        load(content)
    assert triples(load(content, **arguments))[0] == expected


@pytest.mark.parametrize("n_before", [3, 9000])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,b,good,", "'good' is not a number"),
        ("a,b,NaN,", "'NaN' is not a number"),
        ("a,b,1_0,", "'1_0' is not a number"),
        ("a,b,1e99,", "'1e99' cannot be used"),
        ("a,b,,", "rating is empty"),
        (",b,3,", "user id is empty"),
        ("a,b", "'a,b' has 2 field"),
        ("a,b,3,x,y", "has 5 field"),
        ('a,b,3,"never closed', "quote is not closed"),
        ('a,"b\nc",3,x', "several lines"),
        ("user,item,rating,text", "repeats the header"),
        ("a,b\0,3,", "NUL byte"),
        pytest.param("x" * 100_001, "longer than the limit of 100,000", id="long"),
    ],
)
def test_a_bad_row_gives_its_line(load, row, cause, n_before):
    good = "".join(f"{n},10,4,x\n" for n in range(n_before))
    with pytest.raises(ValueError, match=f"ratings.txt: line {n_before + 6}\\b.*{cause}"):
        load(f'Title\nuser,item,rating,text\n\nz,1,2,"two\nlines"\n{good}{row}\nz,2,3,x\n')


@pytest.mark.parametrize(
    "content",
    ["1,10,bad\n1,20,3\n2,10,1\n", "1,10\n1,20,3\n2,10,1\n", "ann,up,good\nann,it,3\nbo,up,1\n"],
)
def test_a_bad_first_row_is_not_taken_for_a_header_or_a_title(load, content):
    with pytest.raises(ValueError, match="line 1"):
        load(content)


def test_rows_above_a_header_are_not_dropped(load):
    with pytest.raises(ValueError, match="line 2"):
        load("1,10,4\nuser,item,rating\n1,20,3\n")
    with pytest.raises(ValueError, match="header stands below"):
        load("1,10\nuser,item\n1,20\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"user,item,rating\n", "but for its header"),
        (b"PK\x03\x04\x14\x00\x00", "binary"),
        (b"\x89PNG\r\n", "binary"),
        (gzip.compress(b"1,10,4\n" * 99, mtime=0)[:-12], "damaged"),
    ],
)
def test_what_is_no_ratings_file(load, content, cause):
    with pytest.raises(ValueError, match=cause):
        load(content)


@pytest.mark.parametrize(
    "arguments",
    [
        {"columns": "user item rating"},
        {"columns": (0, 1, 7)},
        {"columns": (0, 0, 1)},
        {"columns": ("who", "what")},
        {"sep": ""},
        {"decimal": ";"},
        {"encoding": "utf-9"},
        {"rating_scale": (5, 1)},
    ],
    ids=str,
)
def test_bad_arguments(load, arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))}="):
        load(FORMS["tabs"], **arguments)


def test_a_given_scale_is_used_and_checked(load):
    assert load(FORMS["tabs"], rating_scale=(0, 10)).reader.rating_scale == (0, 10)
    with pytest.raises(ValueError, match="outside the rating scale"):
        load(FORMS["tabs"], rating_scale=(1, 3))
