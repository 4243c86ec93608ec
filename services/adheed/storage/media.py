"""Where uploaded ads lie in the media folder."""

from pathlib import Path

from adheed.storage.records import StudyRef


def study_folder(media: Path, ref: StudyRef) -> Path:
    return media / ref.study


def ad_file(media: Path, ref: StudyRef, ad_id: str) -> Path:
    # In hex, since ids may differ only by case and some file systems do not.
    return study_folder(media, ref) / ad_id.encode().hex()
