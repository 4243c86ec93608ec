import pytest

from adheed.cli.configured import from_file
from adheed.errors import InputError


def test_a_relative_path_may_have_backslashes(tmp_path):
    (tmp_path / "s.toml").write_text(r"media = 'ads\new'")
    assert from_file(tmp_path / "s.toml") == {"media": tmp_path / "ads" / "new"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rb'media = "ads\new"', "media is .*single quotes"),
        (rb'media = "C:\Users\me"', "line 1.*single quotes"),
        (rb"media = 'C:\ads'", "a Windows drive"),
        ("workers = 2".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_what_windows_writes_is_refused_with_its_fix(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        from_file(tmp_path / "s.toml")
