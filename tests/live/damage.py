"""Seeded damage to text, for the fuzz tests."""

SCRAPS = [*":/?&=,;\t \"'#*[]()-+._e%\0\n\r\ud800²٣é", "", "0", "nan", "inf", "1e999", "9" * 5000, "time", "T", "://"]


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(SCRAPS) + text[at + rng.choice([0, 0, 1, 4, 99]) :]
    return text
