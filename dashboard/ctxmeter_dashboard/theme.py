"""The look. Chart colours are of middle lightness, so that one set serves both themes.

They extend Okabe and Ito's palette for colour-blind readers; neighbours in a stack also differ in lightness.
"""

from ctxmeter.insights.profile.labels import Category

BLUE, SKY, GREEN, ORANGE, RED, PINK = "#1F77C4", "#6CBDEE", "#009E73", "#E69F00", "#D55E00", "#CC79A7"
TEAL, VIOLET, GREY, SLATE = "#3FB5AE", "#7B62C9", "#A3ABB6", "#7385A8"
FAINT = "rgba(128, 136, 150, 0.18)"

CATEGORY_COLOURS = {
    Category.REMAINDER: GREY,
    Category.TOOL_DEFINITIONS: VIOLET,
    Category.SYSTEM_PROMPT: "#C4B8F0",
    Category.INSTRUCTIONS: PINK,
    Category.SUMMARY: "#96603A",
    Category.PERSON: "#EDD640",
    Category.RETRIEVED: "#8A9A2B",
    Category.PROSE: GREEN,
    Category.THINKING: "#A5DFC3",
    Category.IMAGES: "#A63D8F",
    Category.TOOL_ARGUMENTS: SKY,
    Category.TOOL_RESULTS: BLUE,
    Category.OTHER: "#666E7A",
    Category.PROVIDER_WORK: "#CDB58F",
}
RECEIPT_PARTS = {
    "cache_read": ("Cache reads", TEAL),
    "cache_write": ("Cache writes", ORANGE),
    "fresh": ("Fresh input", RED),
    "output": ("Output", SLATE),
}

OPTIONS: dict[str, object] = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.5rem",
    "theme.light.primaryColor": "#1668B0",
    "theme.light.backgroundColor": "#FFFFFF",
    "theme.light.secondaryBackgroundColor": "#F2F4F7",
    "theme.light.textColor": "#1B2330",
    "theme.dark.primaryColor": "#3D8FD9",
    "theme.dark.backgroundColor": "#11151C",
    "theme.dark.secondaryBackgroundColor": "#1D2430",
    "theme.dark.textColor": "#E7EBF1",
}


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on it."""
    red, green, blue = bytes.fromhex(colour[1:])
    return "#11151C" if 0.3 * red + 0.59 * green + 0.11 * blue > 135 else "#FFFFFF"
