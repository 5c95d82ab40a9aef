"""Pedigrees as breeders keep them."""

import openpyxl
import pytest

from imputesweep.storage.errors import InputError
from imputesweep.storage.pedigrees import reading
from imputesweep.storage.pedigrees.pedigree import number
from imputesweep.storage.pedigrees.reading import read_pedigree

SAMPLES = ["Calf", "Bull", "007"]
CLEAN = {"Calf": ("Bull", "cow"), "cow": ("007", ""), "Bull": ("", ""), "007": ("", "")}
SAVED = {
    "clean": "id,sire,dam\nBull,0,0\n007,0,0\ncow,007,0\nCalf,Bull,cow\n",
    "young first, no header": "Calf Bull cow\ncow 007 0\nBull 0 0\n007 0 0\n",
    "other columns": "Dam;Born;Animal ID;Sire\ncow;2020;Calf;Bull\n;2017;cow;007\n;2016;Bull;\nNA;2012;007;.\n",
    "a title and empty rows": "Herd book 2024\n\nID\tFather\tMother\nCalf\tBull\tcow\n\t\t\ncow\t007\nBull\n007\n",
    "a spreadsheet's names": "id,sire,dam\ncow,7,0.0\nCALF,bull,Cow\nBull,unknown,-\n7,0,0\n",
    "rows that agree": "id,sire,dam\nCalf,Bull,0\nCalf,0,cow\nCalf,Bull,cow\ncow,007,0\nBull,0,0\n007,0,0\n",
    "plants": "line,female,male\nCalf,cow,Bull\ncow,,007\nBull,,\n007,,\n",
    "a fam": "f Calf Bull cow 1 -9\nf cow 007 0 2 -9\nf Bull 0 0 1 -9\nf 007 0 0 1 -9\n",
}


def read(tmp_path, content, samples=SAMPLES):
    (tmp_path / "ped.txt").write_text(content)
    return read_pedigree(tmp_path / "ped.txt", samples).records


@pytest.mark.parametrize("name", SAVED)
def test_a_pedigree_reads_the_same_however_it_was_saved(name, tmp_path):
    assert read(tmp_path, SAVED[name]) == CLEAN


def test_a_workbook_with_numbers_for_names(tmp_path):
    book = openpyxl.Workbook()
    for row in ["ID", "Sire", "Dam"], ["Calf", "Bull", "cow"], ["cow", 7, None], ["Bull", 0, 0], [7, 0, 0]:
        book.active.append(row)
    book.save(tmp_path / "ped.xlsx")
    assert read_pedigree(tmp_path / "ped.xlsx", SAMPLES).records == CLEAN


def test_samples_whose_names_differ_in_case_alone_stay_apart(tmp_path):
    assert read(tmp_path, "a 0 0\nA a 0\n", ["a", "A"]) == {"a": ("", ""), "A": ("a", "")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,sire,dam\nCalf,Bull,0\nx,0,0\nBull,Calf,0\n", r"lines 2, 4: 'Calf'.*'Bull' are each other's ancestors"),
        ("Calf Calf 0\n", "line 1: 'Calf' is its own parent"),
        ("Calf Bull 0\nx 0 0\nCalf 007 0\n", "lines 1 and 3: 'Calf' has two sires, 'Bull' and '007'"),
        ("x y z\n", "has a row for no sample; it names 'x'"),
        ("Calf Bull\nBull 0\n", "has 2 columns"),
        ("", "is empty"),
    ],
)
def test_a_bad_pedigree_gets_its_file_place_and_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=f"ped.txt.*{message}"):
        read(tmp_path, content)


def test_a_pedigree_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 3)
    with pytest.raises(InputError, match="over 3 rows"):
        read(tmp_path, SAVED["clean"])


def test_a_herd_book_is_cut_to_the_animals_that_connect_samples():
    deep = {f"old{n}": (f"old{n + 1}", f"mate{n}") for n in range(5000)}
    others = {f"other{n}": ("Bull", "cow") for n in range(5000)}
    pedigree = number({**deep, **others, **CLEAN, "Bull": ("old0", "")}, SAMPLES)
    calf, bull, grandsire = pedigree.of_sample
    assert len(pedigree.parents) == 4
    assert pedigree.parents[calf, 0] == bull
    assert pedigree.parents[pedigree.parents[calf, 1], 0] == grandsire
