"""A lane of the viewer: a channel of a file, or one kind of evidence about it."""

from __future__ import annotations

from measdenoise_gui.model.display.pictures import Kind
from measdenoise_gui.model.track import Track
from measdenoise_gui.plots.lane import Lane


class TrackLane(Lane):
    """A lane whose subject is a track and a `Kind`. `one_of_many` is True if other channels are plotted too."""

    subject: tuple[Track, Kind] | None
    one_of_many = False

    @property
    def track(self) -> Track | None:
        return self.subject[0] if self.subject else None

    @property
    def kind(self) -> Kind:
        return self.subject[1] if self.subject else Kind.SIGNAL

    @property
    def name(self) -> str:
        name = f"{self.track.name} {self.track.channel.label or ''}".rstrip() if self.track else ""
        return name if self.kind is Kind.SIGNAL else self.kind.value + f" of {name}" * self.one_of_many

    @property
    def starts_at_zero(self) -> bool:
        return self.kind in (Kind.NOISE, Kind.BANDWIDTH)
