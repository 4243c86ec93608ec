"""A profile: the thresholds for each device and the fitted models, which together decide every verdict."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from adheed import code_versions, text_files
from adheed.code_versions import digest
from adheed.errors import InputError, explain
from adheed.strictness import Strict
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Models

DEFAULT_THRESHOLDS = Path(__file__).with_name("profile.toml")
DEFAULT_MODELS = Path(__file__).parents[1] / "signals" / "models.json"
SAVED_FILES = ("profile.toml", "models.json")
# An episode is told from a window of measurements, which has to hold it.
MAX_EPISODE_SECONDS = 3

Centimetres = Annotated[float, Field(ge=3, le=300)]
Degrees = Annotated[float, Field(ge=0, le=90)]
EpisodeSeconds = Annotated[float, Field(ge=0, le=MAX_EPISODE_SECONDS)]


class Thresholds(Strict):
    nearest_cm: Centimetres
    farthest_cm: Centimetres
    screen_long_cm: tuple[Centimetres, Centimetres]
    screen_long_per_distance: Annotated[float, Field(gt=0, le=3)]
    screen_aspect: Annotated[float, Field(ge=1, le=4)]
    resting_bound_x_degrees: Degrees
    resting_bound_y_degrees: Degrees
    target_bound_degrees: Degrees
    gaze_margin_degrees: Annotated[float, Field(ge=-20, le=45)]
    head_turned_degrees: Degrees
    eyes_readable_degrees: Degrees
    speaking_seconds: EpisodeSeconds
    yawning_seconds: EpisodeSeconds
    eyes_closed_seconds: EpisodeSeconds
    no_face_seconds: EpisodeSeconds

    @field_validator("*", mode="before")
    @classmethod
    def _is_no_switch(cls, value: object) -> object:
        if isinstance(value, bool):  # It would pass for 1 or 0.
            raise ValueError("it must be a number")
        return value

    @model_validator(mode="after")
    def _ranges_are_in_order(self) -> Self:
        if self.nearest_cm > self.farthest_cm:
            raise ValueError(f"nearest_cm is {self.nearest_cm:g}, beyond farthest_cm, {self.farthest_cm:g}")
        if self.screen_long_cm[0] > self.screen_long_cm[1]:
            raise ValueError("screen_long_cm must be [smallest, largest]")
        return self


class GazeSteps(Strict):
    """The three steps from raw gaze to a place on the screen. Switch one off only to see what it is worth."""

    normalise: bool = True
    fine_tune: bool = True
    estimate_screen: bool = True


class GazeMode(StrEnum):
    SCREEN = "screen"
    EYE_CONTACT = "eye_contact"


class GazeSettings(Strict):
    mode: GazeMode = GazeMode.SCREEN


class Profile(Strict):
    format: Literal[1]
    desktop: Thresholds
    mobile: Thresholds
    gaze: GazeSettings = GazeSettings()
    gaze_steps: GazeSteps = GazeSteps()
    models: Models

    def of(self, device: Device) -> Thresholds:
        return self.mobile if device is Device.MOBILE else self.desktop

    def replace(self, **parts: Any) -> Profile:
        """Unlike `model_copy`, this leaves the cached text and versions behind."""
        return Profile(**{name: getattr(self, name) for name in Profile.model_fields} | parts)

    @cached_property
    def text(self) -> str:
        return self.model_dump_json()

    @cached_property
    def versions(self) -> dict[str, str]:
        """Digests of the content, so that two results with the same versions were decided alike."""
        return self.versions_for([code_versions.measuring()])

    def versions_for(self, measured_by: Iterable[str]) -> dict[str, str]:
        """For measurements that these versions of the face stage took. Scoring again does not take them again."""
        fitted, thresholds = self._digests
        code = digest(" ".join([code_versions.scoring(), *sorted(measured_by)]))
        return {"model_version": f"{fitted}-{code}", "profile_version": thresholds}

    @cached_property
    def _digests(self) -> tuple[str, str]:
        fitted = digest(self.models.model_dump_json(exclude={"fitted_on"}))
        return fitted, digest(self.model_dump_json(exclude={"models"}))


def load(path: Path | None = None) -> Profile:
    """The built-in profile, with what a user's file, or a folder from `adheed fit`, changes."""
    built_in = Models.model_validate_json(DEFAULT_MODELS.read_bytes())
    profile = Profile(**text_files.read_toml(DEFAULT_THRESHOLDS), models=built_in)
    if path is None:
        return profile
    if path.is_dir():
        path /= SAVED_FILES[0]
    changes = text_files.read_toml(path)
    try:
        changes = _lower(changes)
        if "models" in changes:
            name = str(changes.pop("models"))
            if not name.isprintable():
                raise ValueError(f"models is {name!r}; {text_files.BACKSLASHES}")
            models = Models.model_validate_json(text_files.read_text(path.parent / name.replace("\\", "/")))
            _check_alike(models, built_in)
            profile = profile.replace(models=models)
        return changed(profile, changes)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error.errors(), of_settings=True)}") from error
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {error}") from error


def _lower(table: dict[str, Any]) -> dict[str, Any]:
    lower = {name.lower(): _lower(value) if isinstance(value, dict) else value for name, value in table.items()}
    if len(lower) < len(table):
        raise ValueError(f"one of {', '.join(table)} is given twice")
    return lower


def changed(profile: Profile, changes: Mapping[str, Any]) -> Profile:
    """With the thresholds that `changes` names, table by table."""
    settings = profile.model_dump(exclude={"models"})
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
        settings[key] = settings[key] | value if both_tables else value
    try:
        return Profile.model_validate(settings | {"models": profile.models})
    except ValidationError as error:
        raise InputError(explain(error.errors(), of_settings=True)) from error


def save(profile: Profile, folder: Path) -> None:
    """Every threshold is written out, since the models were fitted with them."""
    thresholds, models = (folder / name for name in SAVED_FILES)
    lines = [f"format = {profile.format}", f'models = "{models.name}"']
    for table, values in profile.model_dump(exclude={"format", "models"}).items():
        lines += ["", f"[{table}]", *(f"{name} = {json.dumps(value)}" for name, value in values.items())]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        models.write_text(profile.models.model_dump_json(indent=2) + "\n", "utf-8")
        thresholds.write_text("\n".join(lines) + "\n", "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from error


def _check_alike(models: Models, built_in: Models) -> None:
    for name, linear in built_in.linear.items():
        if name not in models.linear or models.linear[name].features != linear.features:
            raise ValueError(f"its model '{name}' is missing or has other features; run `adheed fit` again")
    for name, tree in built_in.trees.items():
        if name not in models.trees or not models.trees[name].root.features <= set(tree.features):
            raise ValueError(f"its model '{name}' is missing or has other features; run `adheed fit` again")
