"""An index as it is now, together with everything it was ever seen to list."""

from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path

import msgspec
from packaging.version import Version

from regtrack.support.errors import OutageError
from regtrack.support.files import digest, locked, write_whole
from regtrack.tracker.builds.index import is_remote, list_wheels, pythons
from regtrack.tracker.model.build import Wheel, public
from regtrack.tracker.model.names import day_of

_EXPIRED_AFTER = 14  # days in a row without a wheel; the real index misses a day or two


def _day(wheel: Wheel) -> date:
    return day_of(public(wheel)) or date.min


def _redated(wheel: Wheel, day: date, back: int) -> Wheel | None:
    """The wheel that this one's name would have on another day, `back` minor releases earlier."""
    old = public(wheel)
    if old.minor < back:
        return None
    new = f"{old.major}.{old.minor - back}.{old.micro}.dev{day:%Y%m%d}"
    version, filename, url = (
        text.replace(str(old), new) for text in (wheel.version, wheel.filename, wheel.url)
    )
    return Wheel(version, filename, url, wheel.index)


class IndexListing:
    """The torch wheels of one index, including those that it has stopped listing."""

    def __init__(self, home: Path, root: str) -> None:
        self.root = root
        self._memory = home / "indexes" / f"{digest(root)}.json"
        self.outage: OutageError | None = None
        try:
            self.listed = list_wheels(root)
        except OutageError as error:
            self.listed = []
            self.outage = error
        self.wheels = self._remember(self.listed) if is_remote(root) else self.listed
        self._asked: set[str] = set()

    def _remember(self, wheels: Iterable[Wheel]) -> list[Wheel]:
        with locked(self._memory.with_suffix(".lock")):
            try:
                old = msgspec.json.decode(self._memory.read_bytes(), type=list[Wheel])
            except (FileNotFoundError, msgspec.DecodeError):
                old = []
            merged = list({wheel.filename: wheel for wheel in (*old, *wheels)}.values())
            if merged != old:
                write_whole(self._memory, msgspec.json.encode(merged))
        return merged

    @property
    def newest_day(self) -> date:
        return max(map(_day, self.listed), default=date.min)

    def _try(self, models: list[Wheel], day: date, backs: Iterable[int]) -> list[Wheel]:
        """Ask for the wheels that `models`, all of one nightly, would be on another day."""
        from regtrack.support import web

        with web.new_session() as session:
            for back in backs:
                guesses = [guess for model in models if (guess := _redated(model, day, back))]
                guesses = [guess for guess in guesses if guess.url not in self._asked]
                self._asked.update(guess.url for guess in guesses)
                if found := [guess for guess in guesses if web.is_served(session, guess.url)]:
                    self.wheels = self._remember(found)
                    return found
        return []

    def _models(self, day: date, python: str) -> list[Wheel]:
        """The first known nightly from that day on, as a pattern for earlier names."""
        later = [wheel for wheel in self.wheels if _day(wheel) >= day]
        suited = [wheel for wheel in later if python in pythons(wheel.filename)] or later
        first = min(map(_day, suited), default=None)
        return [wheel for wheel in suited if _day(wheel) == first][:2]

    def _delisted(self, day: date) -> bool:
        days = [found for wheel in self.listed if (found := _day(wheel)) != date.min]
        return is_remote(self.root) and bool(days) and day < min(days)

    def look_for(self, day: date, python: str) -> None:
        """The index lists 60 versions but keeps older files: try that day's direct URL."""
        if self._delisted(day) and day not in map(_day, self.wheels):
            models = self._models(day, python)
            months = (_day(models[0]) - day).days // 30
            self._try(models, day, range(min(months + 2, 12)))

    def reach_back(self, floor: Version | date, python: str) -> None:
        """Try the direct URL of each unknown day down to `floor`, or until they have expired."""
        known = {_day(wheel) for wheel in self.wheels} - {date.min}
        day = min((_day(wheel) for wheel in self.listed if _day(wheel) in known), default=None)
        while day and self._delisted(day - timedelta(1)):
            models = self._models(day, python)
            if day <= floor if isinstance(floor, date) else public(models[0]) <= floor:
                return
            day -= timedelta(1)
            absent = day not in known and not self._try(models, day, (0, 1))
            if absent and (_day(models[0]) - day).days >= _EXPIRED_AFTER:
                day = max((older for older in known if older < day), default=None)
