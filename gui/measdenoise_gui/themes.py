"""Light and dark colours. The traces use Okabe and Ito's hues, which stay apart in every common colour blindness."""

from __future__ import annotations

from dataclasses import dataclass

from PyQt5.QtGui import QColor, QPalette

# Roles that share the colour of another. Any role that is neither here nor in `Theme` has that of "denoised".
BORROWED = {"spike": "flags", "noise": "model", "residual": "faint", "provisional": "comparison", "limit": "flags"}


@dataclass(frozen=True)
class Theme:
    window: str
    paper: str
    well: str  # the inside of a check box
    ink: str
    faint: str
    grid: str
    raw: str
    denoised: str
    comparison: str
    flags: str
    model: str
    cursor: str

    def colour(self, role: str, alpha: int = 255) -> QColor:
        """Return the colour of a role, which is the name of a field of the theme or of a trace."""
        name = role if hasattr(self, role) else BORROWED.get(role, "denoised")
        colour = QColor(getattr(self, name))
        colour.setAlpha(70 if role == "band" else alpha)
        return colour

    def css(self, role: str, alpha: int) -> str:
        return self.colour(role, alpha).name(QColor.HexArgb)

    def palette(self, base: str = "paper") -> QPalette:
        palette = QPalette(QColor(self.window))
        for name, roles in {
            "window": (QPalette.Window, QPalette.Button, QPalette.AlternateBase),
            "paper": (QPalette.ToolTipBase, QPalette.HighlightedText),
            "ink": (QPalette.WindowText, QPalette.Text, QPalette.ButtonText, QPalette.ToolTipText),
            "faint": (QPalette.PlaceholderText,),
            "denoised": (QPalette.Highlight, QPalette.Link),
        }.items():
            for role in roles:
                palette.setColor(role, self.colour(name))
        palette.setColor(QPalette.Base, self.colour(base))
        for role in (QPalette.WindowText, QPalette.Text, QPalette.ButtonText):
            palette.setColor(QPalette.Disabled, role, self.colour("ink", 95))
        return palette

    def tool_bar_style(self) -> str:
        tint, hover = self.css("denoised", 70), self.css("ink", 25)
        return (
            f"QToolButton {{ color: {self.ink}; border: none; border-radius: 3px; padding: 4px 6px; margin: 1px }}"
            f"QToolButton:hover {{ background: {hover} }} QToolButton:checked {{ background: {tint} }}"
            f"QToolButton:disabled {{ color: {self.raw} }}"
        )


LIGHT = Theme(
    window="#f1f2f4",
    paper="#ffffff",
    well="#ffffff",
    ink="#1d2126",
    faint="#69717b",
    grid="#e6e8ec",
    raw="#aab1bb",
    denoised="#0072b2",
    comparison="#e69f00",
    flags="#d55e00",
    model="#009e73",
    cursor="#a8497e",
)
DARK = Theme(
    window="#2a2e34",
    paper="#181b1f",
    well="#535b66",
    ink="#e4e7eb",
    faint="#9aa3ae",
    grid="#2b3037",
    raw="#6a737f",
    denoised="#56b4e9",
    comparison="#f0e442",
    flags="#f07a28",
    model="#1fbf92",
    cursor="#e08fbc",
)
