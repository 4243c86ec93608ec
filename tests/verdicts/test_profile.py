import json

import pytest

from adheed.errors import InputError
from adheed.verdicts import profile as profiles


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    return profiles.load(tmp_path / "mine.toml")


def test_a_file_changes_only_what_it_names_and_the_version_says_so(tmp_path, profile):
    mine = load(tmp_path, "\ufeff[Mobile]\r\nSpeaking_seconds = 2\r\n")
    assert mine.mobile == profile.mobile.model_copy(update={"speaking_seconds": 2})
    assert mine.desktop == profile.desktop
    assert mine.versions["model_version"] == profile.versions["model_version"]
    assert mine.versions["profile_version"] != profile.versions["profile_version"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[desktop]\nspeeking_seconds = 2", "desktop.speeking_seconds: there is no such setting"),
        ("[desktop]\nspeaking_seconds = 9", "less than or equal to 3, not 9"),
        ("[desktop]\nspeaking_seconds = nan", "desktop.speaking_seconds"),
        ("[mobile]\nnearest_cm = 90", "nearest_cm is 90, beyond farthest_cm"),
        ("[mobile]\nspeaking_seconds = true", "must be a number"),
        ("[mobile]\nspeaking_seconds = 1,5", "line 2.*write 1.5 with a point"),
        ('models = "fit\\new.json"', "single quotes"),
        ("format = 2", "format"),
        ("[desktop", "mine.toml"),
        ('models = "none.json"', "none.json: No such file"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_saved_profile_loads_as_it_was(tmp_path, profile):
    profiles.save(profile, tmp_path)
    assert profiles.load(tmp_path).versions == profile.versions


@pytest.mark.parametrize(
    "damage",
    [
        lambda models: models["linear"]["speaking"]["weights"].update(other=1),
        lambda models: models["linear"].pop("yawning"),
        lambda models: models["trees"]["presence"]["root"].update(feature="other"),
    ],
)
def test_models_with_other_features_are_refused(tmp_path, profile, damage):
    profiles.save(profile, tmp_path)
    models = json.loads((tmp_path / "models.json").read_text())
    damage(models)
    (tmp_path / "models.json").write_text(json.dumps(models))
    with pytest.raises(InputError, match="run `adheed fit` again"):
        profiles.load(tmp_path)
