"""A corpus that may be downloaded."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from emotion import __version__
from emotion.data.sources.once import made_once
from emotion.errors import InputError


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    checksum: str

    def unpacked(self, cache_dir: Path) -> Path:
        return made_once(cache_dir / "corpora" / self.name, self._unpack_into)

    def _unpack_into(self, folder: Path) -> None:
        archive = self._download_into(folder)
        shutil.unpack_archive(archive, folder)
        archive.unlink()

    def _download_into(self, folder: Path) -> Path:
        import pooch
        import requests

        by_hand = f"Or fetch {self.url} yourself, unpack it and give data.path=FOLDER."
        # Zenodo refuses the default agent of requests.
        headers = {"User-Agent": f"emotion/{__version__}"}
        downloader = pooch.HTTPDownloader(sys.stderr.isatty(), chunk_size=1 << 16, timeout=30, headers=headers)
        try:
            return Path(pooch.retrieve(self.url, self.checksum, "archive.zip", folder, downloader=downloader))
        except requests.RequestException as error:
            cause = "the connection failed" if error.response is None else f"HTTP status {error.response.status_code}"
            raise InputError(f"{self.name} could not be downloaded ({cause}). Try again. {by_hand}") from error
        except ValueError as error:
            raise InputError(f"The download of {self.name} has the wrong checksum. Try again. {by_hand}") from error
