"""Takes the README's picture: one scripted session of `ctxmeter demo`."""

import sys
import tempfile
from pathlib import Path

from tests.dashboard.driving import Visitor, chromium, serving

SESSION = "Parcel charges"


def main(target):
    with (
        tempfile.TemporaryDirectory() as home,
        serving(Path(home) / "unused.db", "demo", HOME=home, TZ="UTC") as url,
        chromium() as browser,
        Visitor(browser, url, 1280, 1250, color_scheme="light", device_scale_factor=1.5) as visitor,
    ):
        visitor.open("Sessions").rows("Sessions").filter(has_text=SESSION).click()
        visitor.rows("Blocks").first.wait_for()
        visitor.ready("Sessions").page.mouse.move(0, 0)
        card = visitor.page.locator(".st-key-scrubber-row").bounding_box()
        visitor.page.screenshot(
            path=target, clip={"x": 0, "y": 0, "width": 1280, "height": card["y"] + card["height"] + 4}
        )


if __name__ == "__main__":
    main(sys.argv[1])
