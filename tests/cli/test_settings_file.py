import pytest

from adheed.errors import InputError
from adheed.settings_sources import from_file


def test_a_relative_path_may_have_backslashes(tmp_path):
    (tmp_path / "s.toml").write_text(r"media = 'ads\new'")
    assert from_file(tmp_path / "s.toml") == {"media": tmp_path / "ads" / "new"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rb'media = "ads\new"', "media is .*single quotes"),
        (rb'media = "C:\Users\me"', "line 1.*single quotes"),
        (rb"media = 'C:\ads'", "a Windows drive"),
        ("media = 'é'".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_what_windows_writes_is_refused_with_its_fix(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        from_file(tmp_path / "s.toml")


def test_utf_16_is_read(tmp_path):
    (tmp_path / "s.toml").write_text("workers = 2", "utf-16")
    assert from_file(tmp_path / "s.toml") == {"workers": 2}
