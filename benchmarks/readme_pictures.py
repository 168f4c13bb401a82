"""The README's pictures, from the report of an evaluation: python benchmarks/readme_pictures.py FOLDER/report.html"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


def shrunk(png: bytes, width: int) -> Image.Image:
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    return picture.resize((width, picture.height * width // picture.width), Image.Resampling.LANCZOS)


with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_viewport_size({"width": 1220, "height": 1060})
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
    count, frames = int(page.get_attribute("#time", "max")) + 1, []
    for index in range(0, count, 2):
        page.fill("#time", str(index))
        frames.append(shrunk(page.locator(".stage").screenshot(), 720))
    page.fill("#time", str(count // 2))
    shrunk(page.screenshot(), 1000).save(PICTURES / "report.webp", quality=85)
    frames[0].save(PICTURES / "episode.webp", save_all=True, append_images=frames[1:], duration=160, loop=0, quality=60)
