"""Choosing the time axis or the rate by hand."""

from __future__ import annotations

from PyQt5.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QRadioButton, QWidget

import measdenoise as md
from measdenoise_gui.model.session import Session
from measdenoise_gui.panels.fields import DropDown, Number
from measdenoise_gui.plain_text import plain_label

MOST_SUGGESTIONS = 200
TIME_UNITS = ("ns", "us", "ms", "s", "min", "h", "d")


class TimeBaseDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        choices = session.choices
        self.setWindowTitle("Time base")
        self.from_file, self.by_rate = QRadioButton("As the &file says"), QRadioButton("Sample &rate in Hz")
        self.by_time = QRadioButton("&Timestamps in")
        self.rate = Number("such as 1e4 or 10 kHz", lambda: None, unit="Hz")
        self.axis = Number("as the file says", lambda: None, int)
        self.axis.setToolTip("For datasets of several channels: 0 if each row is a moment, 1 if each column is.")
        units = dict.fromkeys(filter(None, (*TIME_UNITS, choices["time_units"])))
        self.units = DropDown({None: "as the file says"} | {unit: unit for unit in units}, lambda: None)
        self.time, self.problem = QComboBox(), plain_label(wrap=True)
        self.time.setEditable(True)
        self.time.addItems(self._candidates())
        self.time.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.time.setMinimumContentsLength(24)
        for field, key in ((self.rate, "rate"), (self.axis, "axis"), (self.units, "time_units")):
            field.display(choices[key])
        self.time.setEditText(choices["time"] or "")
        (self.by_rate if choices["rate"] else self.by_time if choices["time"] else self.from_file).setChecked(True)
        self.rate.textEdited.connect(lambda: self.by_rate.setChecked(True))
        self.time.editTextChanged.connect(lambda: self.by_time.setChecked(True))
        buttons = QDialogButtonBox(QDialogButtonBox.Ok | QDialogButtonBox.Cancel)
        buttons.accepted.connect(self._apply)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow(self.from_file)
        form.addRow(self.by_rate, self.rate)
        form.addRow(self.by_time, self.time)
        form.addRow("Unit of the timestamps", self.units)
        form.addRow("Time runs along axis", self.axis)
        form.addRow(self.problem)
        form.addRow(buttons)

    def _candidates(self) -> list[str]:
        """List the datasets that are as long as the active channel, with clocks and counters first."""
        document, active = self._session.document, self._session.active
        if not (document and active):
            return []
        length = active.channel.group.layout.samples
        alike = [entry for entry in document.entries if entry.channel and entry.channel.samples == length]
        alike.sort(key=lambda entry: not entry.note)
        return [f"/{entry.name}" for entry in alike[:MOST_SUGGESTIONS] if entry.channel != active.channel]

    def _apply(self) -> None:
        try:
            rate = self.rate.value() if self.by_rate.isChecked() else None
            time = self.time.currentText() if self.by_time.isChecked() else None
            if rate is None and not time and not self.from_file.isChecked():
                raise md.SettingsError("Give the rate or the timestamps.")
            changes = {"rate": rate, "time": time, "axis": self.axis.value(), "time_units": self.units.value()}
            self._session.choose(self._session.choices.changed(**changes))
        except md.SettingsError as error:
            self.problem.setText(str(error))
        else:
            self.accept()
