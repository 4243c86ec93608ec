import pytest

from tests.support.tools import adheed

JSONL = """{"source": "a", "second": 0, "state": "attentive"}
{"source": "b", "second": 0, "state": "inattentive", "reasons": ["speaking", "yawning"]}"""


def curve(tmp_path, text):
    (tmp_path / "v").write_text(text, "utf-8")
    return adheed("curve", tmp_path / "v")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsource;second;state;reasons;cause;final\na;0;attentive;;;TRUE\nb;0;attentive;;;FALSE\n"
        "b;0;inattentive;speaking yawning;;TRUE",
        "session,exposure,ad,second,state,reasons\ns,1,x,0,attentive,\ns,2,x,0,inattentive,speaking yawning",
    ],
)
def test_csv_gives_the_curve_that_json_lines_do(tmp_path, text):
    expected = curve(tmp_path, JSONL).out
    assert expected.splitlines()[1].startswith("0,2,2,1,0.5,")
    assert curve(tmp_path, text).out == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("session,ad,second,state\ns,x,0,attentive\nt,y,0,attentive", "line 3: ad is 'y', a second one"),
        (JSONL.replace("}", ', "final": "false"}'), "final is 'false'"),
    ],
)
def test_what_would_be_miscounted_is_refused(tmp_path, text, message):
    assert message in curve(tmp_path, text).err
