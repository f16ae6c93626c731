import pytest

from imaf_core.errors import InputError
from imaf_core.tables import match_by_name, read_table, write_table


def read(tmp_path, content):
    table = tmp_path / "pairs.csv"
    table.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(table, ("before", "after"), ("name",), paths=("before", "after"))


@pytest.mark.parametrize(
    "content",
    [
        "name,before,after\nÉcija,a/1.tif,b/1.tif\n",
        "\ufeffName;BEFORE;After\r\n;;\r\nÉcija;a\\1.tif;b\\1.tif\r\n\r\n",
        "after\tnote\tbefore\tname\nb/1.tif\tx, y; z\ta/1.tif\tÉcija",
        'sep=;\nPairs, 2024\n\n name ; before ; after ;\n"Écija"; """a/1.tif""" ; b/1.tif ;\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    (row,) = read(tmp_path, content)
    assert row.cells == {
        "name": "Écija",
        "before": str(tmp_path / "a/1.tif"),
        "after": str(tmp_path / "b/1.tif"),
    }


def test_urls_and_absolute_paths_stay_as_they_are(tmp_path):
    (row,) = read(tmp_path, "before,after\n\nhttps://example.org/a.tif,/vsizip//data/b.zip/b.tif\n")
    assert row.line == 3
    assert row.cells == {
        "before": "https://example.org/a.tif",
        "after": "/vsizip//data/b.zip/b.tif",
        "name": "",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("old,new\na,b\n", "columns before, after"),
        ("before,after\n", "no rows"),
        ("before,after,After\na,b,c\n", "two columns called after"),
        ("before,after\na,1.tif,b.tif\n", "Line 2"),
        ("before,after\né,b\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_written_text_cannot_become_a_formula(tmp_path):
    rows = [{"name": "=1+1", "kappa": -0.5}, {"name": "a;@b"}, {"name": "Écija, 2-3"}]
    write_table(tmp_path / "out.csv", ("name", "kappa"), rows)
    assert [tuple(row.cells.values()) for row in read_table(tmp_path / "out.csv", ("name", "kappa"))] == [
        ("'=1+1", "-0.5"),
        ("a;'@b", ""),
        ("Écija, 2-3", ""),
    ]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_match_by_name_past_case_extensions_and_sidecars(tmp_path):
    touch(tmp_path / "A", "One.png", "One.pgw", "One.png.aux.xml", "two/B02.tif", "alone.raw", ".DS_Store")
    touch(tmp_path / "B", "one.TIF", "one.tfw", "two.shp", "two.dbf", "two.shx", "Thumbs.db")
    matched, alone = match_by_name(tmp_path / "A", tmp_path / "B")
    assert {name: [path.name for path in paths] for name, paths in matched.items()} == {
        "One": ["One.png", "one.TIF"],
        "two": ["two", "two.shp"],
    }
    assert alone == [tmp_path / "A/alone.raw"]


def test_two_files_of_one_name_are_not_guessed_between(tmp_path):
    touch(tmp_path, "A/one.png", "A/one.tif", "B/one.tif")
    with pytest.raises(InputError, match="same name"):
        match_by_name(tmp_path / "A", tmp_path / "B")
