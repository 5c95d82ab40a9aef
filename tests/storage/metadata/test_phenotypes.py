import numpy as np
import pandas as pd
import pytest

from imputesweep import InputError
from imputesweep.storage.metadata.phenotypes import PhenotypeFile, read_phenotypes

PLOTS = "Line,Site,Year,Rep,Yield\nB73,a,1,1,1.5\nMo17,a,1,1,2.5\nB73,a,2,1,NA\nCheck,a,2,1,4\nMo17,b,2,2,3.5\n"


def read(folder, text, samples=(), covariates=(), **columns):
    (folder / "plots.csv").write_text(text)
    return read_phenotypes(PhenotypeFile(phenotypes=folder / "plots.csv", **columns), "yield", samples, covariates)


@pytest.mark.parametrize(
    "text",
    [
        PLOTS,
        PLOTS.replace(",", ";").replace(".", ","),
        "Trial of 2024\n\n" + PLOTS.replace(",", "\t") + "\t\t\t\t\n",
        PLOTS.replace("Mo17,b", "MO17,b").replace("Check,a", "Check,A"),
        PLOTS.replace("NA", "-9"),
    ],
)
def test_plots_are_joined_by_name_and_the_unmatched_are_counted(tmp_path, text):
    found = read(tmp_path, text, ["Mo17", "W22", "B73"])
    assert found.trial.value.tolist() == [2.5, 3.5, 1.5, 4]
    assert found.trial.line.tolist() == [0, 0, 2, 3]
    assert found.trial.environment.tolist() == [0, 2, 0, 1]
    assert found.trial.replicate.tolist() == [0, 1, 0, 0]
    assert "environments in 'Site', 'Year', replicates in 'Rep'" in found.notes[0]
    assert found.notes[-2:] == ["lines without genotypes: 1 ('Check')", "genotyped samples without a value: 1 ('W22')"]


def test_the_users_own_columns_have_the_last_word(tmp_path):
    trial = read(tmp_path, PLOTS, environment_column="year", replicate_column=[], block_column="Site").trial
    assert (trial.environment.tolist(), trial.replicate.any(), trial.block.tolist()) == (
        [0, 1, 0, 1],
        False,
        [0, 0, 0, 1],
    )


def test_letter_case_counts_where_the_genotypes_need_it_and_minus_nine_where_it_is_plausible(tmp_path):
    found = read(tmp_path, "id,yield\nab,-9\nAB,-6\nc,4\n", ["AB", "ab", "C"]).trial
    assert (found.line.tolist(), found.value.tolist()) == ([0, 1, 2], [-6, -9, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLOTS.replace("2.5", "2.5 t"), "line 3: '2.5 t' under 'Yield' is not a number"),
        (PLOTS.replace("Check", ""), "line 5: has a value, but nothing under 'Line'"),
        (PLOTS.replace("Mo17,b", "Mo17,"), "line 6: has a value, but nothing under 'Site'"),
        (PLOTS.replace("Yield", "Yeild"), "did you mean 'Yeild'"),
        ("line,yield\nB73,1,250.5\nb,2,980.0\n", "line 2: .* as if the comma in '1,250.5' marked thousands"),
        (PLOTS.replace(",a,", ",a b,").replace("Mo17,b", "Mo17,a_b"), "lines 2 and 6: 'Site' has both 'a b' and 'a_b'"),
        (PLOTS.replace("Check", "NA"), "line 5: has a value, but nothing under 'Line'"),
        ("line,yield,yield\nB73,1,2\nb,3,4\n", "may mean any of the columns 'yield', 'yield'"),
        ("line,yield\nB73,1\nb,1\n", "at least two different numbers"),
        ("line,yield\nB73,\na,1\nb,2\n", "no line with a value is genotyped"),
    ],
)
def test_a_bad_table_gets_one_message(tmp_path, text, message):
    with pytest.raises(InputError, match=f"plots.csv.*{message}"):
        read(tmp_path, text, ["B73"])


def test_covariates_are_numbers_or_classes(tmp_path):
    text = "id;sex;weight;yield\na;F;987;1\nb;m;1,200;2\nc;M.;1,400;3\nd;f;800;4\ne;;950;5\n"
    sex, weight = read(tmp_path, text, covariates=["weight", "SEX"]).covariates
    assert (sex.classes, weight.classes) == (["F", "m"], None)
    np.testing.assert_array_equal(sex.value, [0, 1, 1, 0, np.nan])
    assert weight.value.tolist() == [987, 1200, 1400, 800, 950]
    with pytest.raises(InputError, match="line 6: the covariate 'Site' differs between the plots of 'Mo17'"):
        read(tmp_path, PLOTS, covariates=["site"])
    with pytest.raises(InputError, match="'Line' is the lines' names, so not a covariate"):
        read(tmp_path, PLOTS, covariates=["line"])


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("plot,gen", None),
        ("plot,cross", None),
        ("serial,clone", None),
        (",cross", None),
        ("entry,line", None),
        ("sire,calf", "'sire' and 'calf' both name genotyped samples"),
        ("entry,name", "'entry' and 'name' both name genotyped samples"),
    ],
)
def test_numbers_that_match_names_by_chance_are_not_taken_for_the_lines(tmp_path, header, message):
    text = f"{header},yield\n1,3,1\n2,1,2\n3,2,3\n"
    if message:
        with pytest.raises(InputError, match=message):
            read(tmp_path, text, ["1", "2", "3"])
    else:
        assert read(tmp_path, text, ["1", "2", "3"]).trial.value.tolist() == [2, 3, 1]


def test_plot_numbers_do_not_stand_in_for_names_that_match_nothing(tmp_path):
    with pytest.raises(InputError, match="no column of lines names a genotyped sample"):
        read(tmp_path, "plot,line,yield\n1,G2,1\n2,G1,2\n", ["1", "2"])


def test_a_heading_in_another_case_beats_one_with_other_signs(tmp_path):
    assert read(tmp_path, "line,Yield %,Yield\na,90,1\nb,110,2\n").trial.value.tolist() == [1, 2]


def test_trials_within_an_environment_have_their_own_entries(tmp_path):
    text = "env,trial,entry,name,yield\ne,a,1,A,1\ne,a,1,A,2\ne,b,1,B,3\ne,b,2,C,4\n"
    found = read(tmp_path, text)
    assert (found.lines, found.trial.environment.tolist()) == (["A", "B", "C"], [0, 0, 1, 1])


@pytest.mark.parametrize("mark", ["-9", "-999.0", "?"])
def test_a_code_for_a_missing_covariate_is_no_value(tmp_path, mark):
    found = read(tmp_path, f"id,age,yield\na,{mark},1\nb,20,2\nc,30,3\nd,50,4\n", covariates=["age"])
    np.testing.assert_array_equal(found.covariates[0].value, [np.nan, 20, 30, 50])


def column_of(cells):
    return "line\tyield\n" + "".join(f"l{i}\t{cell}\n" for i, cell in enumerate(cells.split("|")))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,234.5|2,345|987", [1234.5, 2345, 987]),
        ("1.234,5|2.345|987,25", [1234.5, 2345, 987.25]),
        ("1 234|2\xa0345,5|3\u202f456", [1234, 2345.5, 3456]),
        ("1'234|2\u2019345.5|987", [1234, 2345.5, 987]),
        ("1,234,567|2,345", [1234567, 2345]),
        ("1.234.567|-2.345", [1234567, -2345]),
        ("987|1,234|0", [987, 1234, 0]),
        ("987.5|1,234", [987.5, 1234]),
        ("980,5|1.250", [980.5, 1250]),
        ("1,234|0,987", [1.234, 0.987]),
        ("1,234|987,5", [1.234, 987.5]),
        ("1.234|2.345|3", [1.234, 2.345, 3]),
        ("1,5|2.5|1e3", [1.5, 2.5, 1000]),
    ],
)
def test_thousands_are_read_where_the_column_settles_them(tmp_path, cells, expected):
    assert read(tmp_path, column_of(cells)).trial.value.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1,234|2,345", "line 2: the comma in '1,234' may mark decimals or thousands.*--decimal"),
        ("2|1,234", "line 3: the comma in '1,234' may mark"),
        ("1.5|2.5|1,234", "line 4: the comma in '1,234' may mark"),
        ("999|1,234|-9", "line 3: the comma in '1,234' may mark"),
        ("987|1.234", "line 3: the point in '1.234' may mark"),
        ("1,234.5|2,5|1,234", "line 4: the comma in '1,234' may mark"),
        ("1,23,4|5", "line 2: '1,23,4' under 'yield' is not a number"),
        ("12 34|5", "line 2: '12 34' under 'yield' is not a number"),
    ],
)
def test_numbers_with_two_readings_are_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, column_of(cells))


def test_the_users_decimal_mark_decides(tmp_path):
    assert read(tmp_path, column_of("1,234|2,345"), decimal=".").trial.value.tolist() == [1234, 2345]
    assert read(tmp_path, column_of("1,234|2,345"), decimal=",").trial.value.tolist() == [1.234, 2.345]
    with pytest.raises(InputError, match="'2,5' under 'yield' is not a number with a decimal point"):
        read(tmp_path, column_of("1,234|2,5"), decimal=".")


@pytest.mark.parametrize("slip", ["North Farm.", "north  farm", "North\xa0Farm", ";North Farm", "North Farm\u200b"])
def test_a_slip_in_an_environments_name_makes_no_new_environment(tmp_path, slip):
    text = f"line,site,year,yield\na,{slip},2021.0,1\nb,North Farm,2021,2\nc,North Farm,2021,3\na,South,2022,4\n"
    found = read(tmp_path, text)
    assert "2 environments: 'North Farm' (3 plots), 'South' (1 plot)" in found.notes
    assert any("is read as 'North Farm'" in note for note in found.notes)


@pytest.mark.parametrize("names", [("N+", "N-"), ("1-12", "11-2"), ("1.1", "1.10"), ("0.5", "5"), ("E1", "E01")])
def test_environments_that_may_differ_in_earnest_stay_apart(tmp_path, names):
    assert len(read(tmp_path, "line,env,yield\na,{},1\na,{},2\n".format(*names)).environments) == 2


def test_a_line_is_found_whatever_its_spaces_and_the_width_of_its_letters(tmp_path):
    found = read(tmp_path, "line,yield\nOh 43,1\nOh\xa043,2\n\uff2fh  43,3\nB73,4\n", ["B73", "Oh 43"])
    assert found.trial.line.tolist() == [0, 1, 1, 1]


def test_lines_that_differ_in_punctuation_are_pointed_out(tmp_path):
    found = read(tmp_path, "line,yield\nB73,1\nB73.,2\n")
    assert found.notes[-1].endswith("are taken for different lines: 'B73', 'B73.'")


TASSEL_PLOTS = "Taxa\tenv\tyield\nB73\tIA\t1.5\nB73\tNY\t3\n33-16\tIA\t2\n"


@pytest.mark.parametrize("separator", ["\t", "  ", ","])
@pytest.mark.parametrize(
    "text",
    [
        "#made in 2020\n<Phenotype>\ntaxa|factor|data|covariate\nWho|env|yield|Q1\n"
        "B73|IA|1.5|0\nB73|NY|3|0\n33-16|IA|2|1\n33-16|NY|NaN|1\n",
        "<Trait>|yield|height|Yield\n<Header name=env>|IA|IA|NY\nB73|1.5|70|3\n33-16|2|80|-999\n",
    ],
)
def test_tassels_layouts_are_read_as_their_plots(tmp_path, text, separator):
    found, expected = read(tmp_path, text.replace("|", separator)), read(tmp_path, TASSEL_PLOTS)
    assert (found.lines, found.environments) == (["33-16", "B73"], ["IA", "NY"])
    np.testing.assert_equal(vars(found.trial), vars(expected.trial))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<Phenotype>\nTaxa yield\na 1\nb 2\n", "line 2: 'yield' is not one of the types"),
        ("<Phenotype>\ndata data\nTaxa yield\na 1\n", "line 2: exactly one column must have the type taxa"),
        ("<Trait> yield yield\na 1 2\n", "line 1: two columns hold 'yield'"),
        ("<Trait> yield yield\n<Header name=env> IA\na 1 2\n", "line 2: <Header> describes 1 columns"),
        ("<Trait> yield height\na 1 2\nb 1\n", "line 3: the row of 'b' has 2 columns"),
    ],
)
def test_a_bad_tassel_file_gets_one_message(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("trait", ["EarHT", "dpoll", "EarDia"])
def test_a_real_tassel_file_equals_pandas_reading(data, trait):
    path = data / "awkward" / "tassel_phenotype.txt.gz"
    expected = pd.read_csv(path, sep="\t", skiprows=2, dtype={"Taxa": str}).dropna(subset=trait)
    found = read_phenotypes(PhenotypeFile(phenotypes=path), trait)
    lines, environments = np.array(found.lines)[found.trial.line], np.array(found.environments)[found.trial.environment]
    records = sorted(zip(lines, environments, found.trial.value, strict=True))
    assert records == sorted(expected[["Taxa", "location", trait]].itertuples(index=False, name=None))
    assert "'Q1', 'Q2', 'Q3'" in found.notes[-1]


def four_sites(heading, names="WXYZ", effect=3):
    """One plot for each of 80 lines, under a column that parts them into four."""
    site = np.arange(80) % 4
    values = effect * site + np.random.default_rng(0).normal(size=80)
    return f"line,{heading},yield\n" + "".join(f"L{i},{names[site[i]]},{values[i]}\n" for i in range(80))


@pytest.mark.parametrize("heading", ["Farm", "Field ID", "station", "Herd", "Nursery", "Crop year", "HYS"])
def test_common_words_for_places_and_times_are_environments(tmp_path, heading):
    assert read(tmp_path, four_sites(heading)).environments == list("WXYZ")


@pytest.mark.parametrize("names", ["WXYZ", "1234", range(2019, 2023)])
def test_an_unused_column_that_may_be_the_sites_stops_until_it_is_settled(tmp_path, names):
    text = four_sites("Ort", names)
    with pytest.raises(
        InputError, match=r''''Ort' explains 9\d%.*--environment "Ort".*--covariate.*--environment ""'''
    ):
        read(tmp_path, text)
    for used in (read(tmp_path, text, environment_column="Ort"), read(tmp_path, text, covariates=["Ort"])):
        assert "unused column" not in str(used.notes)
    assert "1 unused column ('Ort')" in read(tmp_path, text, environment_column=[]).notes[-1]


@pytest.mark.parametrize(
    "text", [four_sites("Family"), four_sites("Row type"), four_sites("Sex", "FFMM"), four_sites("Rust", "1234", 0.7)]
)
def test_families_and_other_traits_that_explain_a_trait_get_a_note(tmp_path, text):
    assert "use --environment or `scan --covariate`" in read(tmp_path, text).notes[-1]


def test_a_column_that_stays_with_a_line_from_site_to_site_is_no_site(tmp_path):
    _, *rows = four_sites("Country").splitlines()
    text = "site,line,Country,yield\n" + "".join(f"{site},{row}\n" for site in ("north", "south") for row in rows)
    assert "1 unused column ('Country')" in read(tmp_path, text).notes[-1]
    for heading in ("Country", "Soil type", "Management group"):
        with pytest.raises(InputError, match=f"'{heading}' explains"):
            read(tmp_path, four_sites(heading))


def test_columns_that_cannot_mislead_pass_in_silence(tmp_path):
    treated = "line,N,yield\n" + "".join(
        f"L{i},{n},{i % 7 + 50 * len(n)}\n" for i in range(40) for n in ("low", "high")
    )
    twice = four_sites("site,town", ["W,w", "X,x", "Y,y", "Z,z"])
    for text in (four_sites("Ort", effect=0), four_sites("Height", [0.5, 1.5, 2.5, 3.5]), treated, twice):
        assert "unused column" not in str(read(tmp_path, text).notes)


def test_a_slipped_decimal_and_rows_pasted_twice_are_named(tmp_path):
    rows = [f"L{i},{8 + i % 17 / 10:.1f}" for i in range(40)]

    def notes(rows):
        return " ".join(read(tmp_path, "\n".join(["line,yield", *rows])).notes)

    assert "standard deviations" not in notes(rows) and "repeat those" not in notes(rows)
    assert "used as given: 86 on line 8" in notes([*rows[:6], "L6,86", *rows[7:]])
    assert "the rows from line 42 repeat those from line 12" in notes([*rows, *rows[10:25]])
