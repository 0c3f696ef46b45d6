"""Rate points in CSV files, as scripts and spreadsheets save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.app.study.curve_csv import read_curve_rows

CLEAN = "codec,cloud,bpp,d1_psnr\nA,loot,0.125,65.5\nA,loot,1.25,70.25\n"


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("curves") / "Mine.csv"

    def read(text):
        path.write_bytes(text.encode())
        return read_curve_rows(path)

    return read


def summarise(rows):
    return [(row.codec, row.cloud, row.values, row.geometry_only) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMethod;Sequence;Rate (bpp);D1 PSNR (dB)\r\nA;loot;0,125;65,5\r\nA;loot;1,25;70,25\r\n;;;\r\n",
        "Results, May\n\ncodec\tcloud\tbpp\tPSNR-D1\nA\tloot\t0.125\t65.5 dB\n\t\t1.25\t70.25 dB\nMean\t\t0.7\t68\n",
        ',codec,filedir,bpp,bpp(coords),"mseF (p2point)","mseF,PSNR (p2point)"\n'
        "0,A,loot,.125,1,9,65.5\n1,A,loot,1.25,1,9,70.25",
        "sep=;\ncodec;cloud;bpp;d1\nA;loot;0.125;65.5\n"
        "codec;cloud;bpp;d1\nA;loot;1.25e0;70.25\nA;loot;2;n/a\nFrom Fig. 5\n",
    ],
)
def test_saved_forms_give_the_clean_result(read_text, text):
    assert summarise(read_text(text)) == summarise(read_text(CLEAN))


@given(st.sampled_from(",;\t"), st.sampled_from(".,"), st.floats(1e-4, 999), st.floats(1, 200))
def test_numbers_survive_any_delimiter_and_decimal_mark(read_text, delimiter, decimal_mark, bpp, psnr):
    text = io.StringIO()
    numbers = [repr(value).replace(".", decimal_mark) for value in (bpp, psnr)]
    csv.writer(text, delimiter=delimiter).writerows([["bpp", "y_psnr"], numbers])
    assert summarise(read_text(text.getvalue())) == [("Mine", "", {"bpp": bpp, "luma_psnr": psnr}, False)]


def test_a_plain_rate_is_geometry_only_without_a_colour_metric(read_text):
    geometry, coloured = read_text("codec,bpp,d1,luma\nA,2,70,\nB,2,70,30\n")
    assert (geometry.values["geometry_bpp"], geometry.geometry_only) == (2, True)
    assert ("geometry_bpp" in coloured.values, coloured.geometry_only) == (False, False)


def test_sizes_and_channels_are_combined(read_text):
    (row,) = read_text('bytes,geometry bytes,points,Y-PSNR,U-PSNR,V-PSNR\n"10,000",1 000,80.000,30,38,46\n')
    assert (row.values["bpp"], row.values["geometry_bpp"], row.values["yuv_psnr"]) == (1, 0.1, 33)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bpp,psnr\n1,2\n", "first line is 'bpp,psnr'"),
        ("bpp,d1\n1,70\n2,seventy\n", "line 3, column 'd1': 'seventy' is not a number"),
        ("bpp,d1\n-1,70\n", "'-1' must be a finite number above 0"),
        ("bpp,d1\n0,5,70,1\n", "line 2: has 4 cells"),
        ("bpp,d1,bpp,d1\n1,70,2,71\n", "'bpp' and 'bpp' mean the same"),
        ("codec,bpp,d1\nA,,70\n", "line 2: has a PSNR but no rate"),
    ],
)
def test_an_error_names_the_value(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)
