"""Matrices, maps, sample tables and chip lists, as people and spreadsheets save them."""

import csv
import io

import numpy as np
import openpyxl
import pytest

import genotype_files as files
from genotype_files import delimited, expected, herd, map_rows, matrix_rows, read_back, save
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.metadata.genetic_maps import read_genetic_map
from imputesweep.storage.metadata.maps import read_map
from imputesweep.storage.metadata.sample_info import read_sample_info
from imputesweep.storage.tables.headers import read_name_list

HERD = herd(["Éclair", "0042", "NA", "B 73", "O'Hara, late"])


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([int(cell) if cell in ("0", "1", "2") else cell for cell in row])
    book.save(content := io.BytesIO())
    return content.getvalue()


def commas(rows):
    return delimited(rows, ",")


SAVED = {
    "tabs": delimited,
    "windows": lambda rows: "\ufeff" + commas(rows).replace("\n", "\r\n"),
    "old mac": lambda rows: commas(rows).replace("\n", "\r"),
    "semicolons": lambda rows: delimited([[str(cell).replace(".", ",") for cell in row] for row in rows], ";"),
    "quoted": lambda rows: delimited(rows, ",", quoting=csv.QUOTE_ALL),
    "empty rows": lambda rows: commas([[], *rows[:2], [""] * len(rows[0]), *rows[2:], []]),
    "title": lambda rows: 'Trial of "May", 2024\n' + delimited(rows),
    "notes above": lambda rows: commas([["Trial", *[""] * (len(rows[0]) - 1)], ["Exported", "May"], [], *rows]),
    "upper-case header": lambda rows: commas([[rows[0][0].upper(), *rows[0][1:]], *rows[1:]]),
    "padded": lambda rows: delimited([[f" {cell} " for cell in row] for row in rows]),
    "trailing separator": lambda rows: commas([[*row, ""] for row in rows]),
    "R's write.csv": lambda rows: commas([[index or "", *row] for index, row in enumerate(rows)]),
    "R's write.table": lambda rows: delimited(
        [rows[0], *([index, *row] for index, row in enumerate(rows[1:], 1))], " ", quoting=csv.QUOTE_ALL
    ),
    "xlsx": lambda rows: workbook([["Read me"]], [["Trial"], [], *rows]),
}


@pytest.fixture(params=SAVED)
def saved(request, tmp_path):
    def saved(rows):
        name = "table.xlsx" if request.param == "xlsx" else "table.csv"
        return save(tmp_path, {"path": (name, SAVED[request.param](rows))}).path

    return saved


@pytest.fixture
def text(tmp_path):
    return lambda content, name="table.txt": save(tmp_path, {"path": (name, content)}).path


def test_matrix_as_saved(saved, tmp_path):
    source = save(tmp_path, files.numeric(HERD)).model_copy(update={"path": saved(matrix_rows(HERD))})
    assert read_back(source) == expected(HERD)


def test_map_as_saved(saved, tmp_path):
    source = save(tmp_path, files.numeric(HERD)).model_copy(update={"map": saved(map_rows(HERD))})
    assert read_back(source) == expected(HERD)


def test_genetic_map_as_saved(saved):
    genetic = read_genetic_map(saved([["pos", "chr", "cM"], [100, 1, 0.5], [300, 1, 1.5], [500, 1, 4.5]]))
    assert genetic.centimorgans("1", np.array(["a", "b"]), np.array([200, 400])).tolist() == [1, 3]


def test_sample_table_as_saved(saved):
    rows = [["sample", "Birth place"], ["other", "x"], *([name, f"at {name}"] for name in reversed(HERD.samples))]
    assert read_sample_info(saved(rows), HERD.samples) == ({"birth_place": [f"at {n}" for n in HERD.samples]}, [])


def test_chip_list_as_saved(saved):
    assert read_name_list(saved([["marker"], ["k9"], ["k3"], ["k1"]]), HERD.names) == ["k9", "k3", "k1"]


@pytest.mark.parametrize(
    "content",
    [
        "k9\nk3\nk1\nk3\n",
        "Marcador\nk9\nk3\nk1",
        "k9, k3, k1",
        "1\tk9\t0\t5\tA\tG\n1\tk3\t0\t7\tA\tG\n1\tk1\t0\t9\tA\tG\n",
        "Index,Name\n1,k9\n2,k3\n3,k1\n",
    ],
)
def test_kinds_of_chip_list(text, content):
    assert read_name_list(text(content), HERD.names) == ["k9", "k3", "k1"]


def test_two_headed_columns_of_markers_are_in_doubt(text):
    with pytest.raises(InputError, match="has markers in the columns 'bad', 'replacement'; keep only"):
        read_name_list(text("bad,replacement\nk4,k1\nk3,k2\n"), HERD.names)


def test_a_chip_list_of_other_markers_is_refused(text):
    with pytest.raises(InputError, match="names no marker of the genotypes"):
        read_name_list(text("rs1\nrs2\n"), HERD.names)


@pytest.mark.parametrize(
    ("spellings", "options"),
    [
        *((("0", "1", "2", mark), {}) for mark in ("", ".", "-", "NaN", "-9", "9", "-1", "#N/A")),
        (("0.0", "1.0", "2.0", ""), {}),
        (("-1", "0", "1", "NA"), {}),
        (("0", "1", "2", "5"), {"missing": 5}),
        (("A", "H", "B", "-"), {}),
        (("AA", "AB", "BB", "NC"), {}),
        (("C:C", "T:C", "T:T", "?"), {}),
        (("a", "r", "g", "n"), {}),
    ],
)
def test_spellings_of_calls(tmp_path, spellings, options):
    assert read_back(save(tmp_path, files.numeric(HERD, spellings), **options)) == expected(HERD)


@pytest.mark.parametrize(("coding", "counts"), [("0/1/2", "011"), ("-1/0/1", "122"), ("0/1", "022")])
def test_zeros_and_ones_need_their_coding(tmp_path, coding, counts):
    written = files.numeric(HERD, ("0", "1", "1", "NA"))
    with pytest.raises(InputError, match="--coding"):
        read_back(save(tmp_path, written))
    assert (
        read_back(save(tmp_path, written, coding=coding))[2] == np.array([*map(int, counts), -1])[HERD.counts].tolist()
    )


def test_orientation_comes_from_the_map_or_an_option(tmp_path):
    rows = [HERD.samples, *([name, *calls] for (name, _, _), calls in HERD.rows(("0", "1", "2", "NA")))]
    written = {"path": ("g.txt", delimited(rows))}
    assert read_back(save(tmp_path, files.numeric(HERD) | written)) == expected(HERD)
    with pytest.raises(InputError, match="--samples-in"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, samples_in="columns"))[2] == HERD.counts.tolist()


def test_descriptions_are_not_calls_and_names_can_hold_positions(tmp_path):
    table = "Well,Code,Sex,Status,S1_50,chr2_70,7:9,Note\nA1,x,1,ok,0,1,2,late\nA2,y,2,ok,2,0,1,\n"
    source = save(tmp_path, {"path": ("g.csv", table)}, sample_column="code")
    markers = [("S1_50", "1", 50), ("chr2_70", "chr2", 70), ("7:9", "7", 9)]
    assert read_back(source) == (["x", "y"], markers, [[0, 2], [1, 0], [2, 1]])
    assert list(read_source(source).sample_info) == ["well", "sex", "status", "note"]


def test_markers_that_the_map_lacks_are_unplaced_and_reported(tmp_path):
    reading = read_source(save(tmp_path, files.numeric(HERD) | {"map": ("m.txt", "SNP chr pos\nK2 5 100\n")}))
    assert [block.variant_position.tolist() for block in reading.blocks] == [[0, 100, 0, 0, 0, 0]]
    assert "does not list 5 markers" in reading.warnings[0]


@pytest.mark.parametrize(
    ("role", "name", "content", "message"),
    [
        ("path", "g.csv", "taxa,k1\nÉclair,2\n".encode("cp1252"), "not UTF-8"),
        ("path", "g.csv", "taxa,k1\nelm,2\n".encode("utf-16"), "not UTF-8"),
        ("path", "g.xlsx", workbook(matrix_rows(HERD), map_rows(HERD)), "several sheets"),
        ("path", "g.csv", "k1,k2,k3\n0,1,2\n2,1,0\n", "must name the samples"),
        ("path", "g.csv", "taxa,k1,k1.1,k2,k2.1\nelm,A,G,C,C\nfir,A,A,C,T\n", "one allele"),
        ("map", "m.txt", "k1 1 500 1\nk2 1 900 2\n", "cannot tell which column is which"),
        ("map", "m.csv", "SNP,chr,pos\nrs1,1,5\n", "names none of the markers"),
        ("map", "m.csv", "SNP,chr,pos\nk1,1,5\nk1,1,6\n", "lines 2 and 3: marker 'k1' has two positions"),
        ("map", "m.csv", "SNP,chr,pos\nk1,1,1.234\n", "line 2.*'1.234' is not a plain whole number"),
        ("map", "m.csv", "SNP,chr,pos\nk1,1,1.23E+08\n", "line 2: a spreadsheet has rounded"),
        ("map", "m.csv", "Locus,Gruppe,Ort\nk1,1,5\n", "cannot tell which column is which"),
        ("sample_info", "s.csv", "id,pop\n42,a\n", "no column names a sample"),
        ("sample_info", "s.csv", "id,pop\n0042,a\n0042,b\n", "lines 2 and 3.*listed twice"),
        ("sample_info", "s.csv", "0042,a\nNA,b\n", "expected a header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doubt_is_an_error(tmp_path, role, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_back(save(tmp_path, files.numeric(HERD) | {role: (name, content)}))


def test_samples_match_however_their_accents_are_composed(text):
    info, warnings = read_sample_info(text("dam,id,Copy of\n0042,E\u0301clair,x\n"), HERD.samples[:2])
    assert info == {"dam": ["0042", ""], "copy_of_2": ["x", ""]}
    assert "no row for 1 sample: '0042'" in warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        "2 k1 0 100000\n2 k2 0 1234567\n0 k3 0 -9\n",
        "2 k1\t100000\n2 k2\t1234567\n0 k3\t0\n",
        "k1 2 1e+05\nk2 2 1234567\nk3 NA NA\n",
        "Position (bp);Marker;Chr\n100.000;k1;2\n1.234.567;k2;2\n;k3;\n",
        "marker,chr,Mb\nk1,2.0,0.1\nk2,2.0,1.234567\nk3,,\n",
        "marker,LG,cM\nk1,2,0.099999\nk2,2,1.234566\nk3,,\n",
    ],
)
def test_kinds_of_map(text, content):
    markers = read_map(text(content))
    chromosomes, positions = markers.places()
    assert (markers.name, chromosomes, positions.tolist()) == (["k1", "k2", "k3"], ["2", "2", ""], [100000, 1234567, 0])


@pytest.mark.parametrize(
    "content",
    [
        "chr01 . 2 200\nchr01 . 4 300\n",
        "position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n200 9 2\n300 9 4\n",
        "chr,marker,cM\n1,b,2\n1,d,4\n1,other,1\n",
    ],
)
def test_kinds_of_genetic_map_and_their_ends(text, content):
    genetic = read_genetic_map(text(content))
    assert genetic.centimorgans("1", np.array(list("abcde")), np.array([50, 200, 250, 300, 400])).tolist() == [
        0,
        2,
        3,
        4,
        6,
    ]
    with pytest.raises(InputError, match="chromosome '2'"):
        genetic.centimorgans("2", np.array(["z"]), np.array([5]))


def test_a_stray_point_of_a_genetic_map_is_left_out_but_disorder_is_refused(text):
    def at_four(cm):
        genetic = read_genetic_map(text(delimited([1, ".", value, bp] for bp, value in enumerate(cm, 1))))
        return genetic.centimorgans("1", np.array(["a"]), np.array([4])).item(), genetic.warnings()

    cm, (warning,) = at_four([1, 2, 3, 90, 5, 6, 7])
    assert cm == 4
    assert "left out 1 point" in warning
    with pytest.raises(InputError, match=r"line 3.*falls from 3 cM"):
        at_four([1, 3, 2, 4])


def test_a_map_in_morgans_is_suspected(text):
    (warning,) = read_genetic_map(text("1 . 0 1\n1 . 1.4 150000000\n")).warnings()
    assert "Morgans" in warning
