import math

import pytest
from openpyxl import Workbook

from pwd_data.errors import InputError
from pwd_data.tables import LATITUDE, LONGITUDE, NoHeaderError, read_table

WANTED = [{"longitude": LONGITUDE, "latitude": LATITUDE}]


def column(site, *cells, degrees=False):
    table = read_table(site.write("t.csv", "lon;lat\n" + "".join(f"{cell};1\n" for cell in cells)), WANTED)
    return table.numbers(0, degrees)


@pytest.mark.parametrize(
    "text",
    [
        "code,lon,lat\n007,118.25,-30.5",
        "\ufeffCODE, Longitude (°) ,LAT\r\n\r\n007, 118.25 ,-30.5\r\n,,\r\n",
        "sep=;\nPlot 3; September\n;;\ncode;lon;lat;\n007;118,25;−30,5;\nTotal;1;\n",
        'code,lon,lat\r"007","118,25","-30,5"\rcode,lon,lat\rChecked in May\r',
        "code\t经度\t纬度\n007\t１１８．２５\t30°30′S",
        "code  경도  위도\n007  118°15'00\"E  -30.5",
    ],
)
def test_tables_as_people_save_them(site, text):
    table = read_table(site.write("t.csv", text), WANTED)
    assert table.texts(table.find(["code"])) == ["007"]
    assert [table.numbers(table.find(names), degrees=True) for names in (LONGITUDE, LATITUDE)] == [[118.25], [-30.5]]


@pytest.mark.parametrize("cell", ["3,299,988.75", "3.299.988,75", "3 299 988,75", "3'299'988.75", "3.29998875E6"])
def test_thousands_marks(site, cell):
    assert column(site, cell) == [3_299_988.75]


def test_a_comma_is_settled_by_other_cells_or_refused(site):
    assert column(site, "500,125", "12,5") == [500.125, 12.5]
    assert column(site, "500,125", "12.5") == [500_125, 12.5]
    assert column(site, "118,125", degrees=True) == [118.125]
    with pytest.raises(InputError, match="line 2 has 500,125"):
        column(site, "500,125")


@pytest.mark.parametrize("cell", ["about 5", "nan", "inf", "118°75′", "1.2.3"])
def test_a_bad_cell_is_named(site, cell):
    with pytest.raises(InputError, match=r'line 3 .* under "lon"'):
        column(site, "1", cell, degrees=True)


def test_decimal_commas_between_commas_are_refused(site):
    with pytest.raises(InputError, match="more cells"):
        read_table(site.write("t.csv", "lon,lat\n118,25,30,5"), WANTED)


def test_missing_columns_are_named(site):
    with pytest.raises(NoHeaderError, match="longitude and latitude"):
        read_table(site.write("t.csv", "a,b\n1,2"), WANTED)


def test_excel_finds_the_sheet(here):
    book = Workbook()
    book.active.append(["Cover"])
    sheet = book.create_sheet()
    for row in (["Title"], [], [None, "Lon", "Lat"], [None, 118.125, "30,5"], [None, None, 31]):
        sheet.append(row)
    book.save("t.xlsx")
    table = read_table(here / "t.xlsx", WANTED)
    assert (table.lines, table.numbers(2), table.numbers(1)[0]) == ([4, 5], [30.5, 31], 118.125)
    assert math.isnan(table.numbers(1)[1])
