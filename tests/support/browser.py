"""The console in a real Chromium."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.proxy import TOKEN

PHONE = {"width": 375, "height": 700}
MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
expect.set_options(timeout=30_000)

# The text whose colour has a contrast below 4.5:1 with what is behind it, as WCAG 2 defines that.
_FAINT_TEXT = """() => {
  const brush = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) {
      brush.fillStyle = colour;
      brush.fillRect(0, 0, 1, 1);
    }
    const linear = (byte) => (byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...brush.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (each) => (each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : []);
  const hasText = (each) => [...each.childNodes].some((node) => node.data?.trim()) && each.checkVisibility();
  const isFaint = (each) => {
    const ink = getComputedStyle(each)[each instanceof SVGElement ? "fill" : "color"];
    const pair = [luminance(behind(each)), luminance([ink])];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5;
  };
  return [...document.querySelectorAll("body *")].filter(hasText).filter(isFaint).map((each) => each.outerHTML);
}"""


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        # No name resolves, so the browser cannot call home either.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@contextmanager
def watched_page(browser, **options):
    """Fails on a script's error, a breach of the content security policy, or a request to another host."""
    with browser.new_context(**options) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        try:
            yield page
        finally:
            assert problems == []


def open_console(page, proxy, path="/", token=TOKEN):
    """Signs in, and goes to a page."""
    proof = page.request.post(proxy.admin_url + "/api/sign-in", data={"token": token}).json()["proof"]
    page.add_init_script(f"localStorage.setItem('proof', {json.dumps(proof)})")
    page.goto(f"{proxy.admin_url}/#{path}")
    wait_until_loaded(page)


def go(page, path):
    page.evaluate("path => { location.hash = path; return new Promise(done => setTimeout(done, 20)) }", path)
    wait_until_loaded(page)


def wait_until_loaded(page):
    page.wait_for_selector(".page[aria-busy=false]", state="attached")


def refresh(page):
    """Now, and not in up to two seconds."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def assert_readable(page):
    """In both themes all text stands out, and on a phone nothing is wider than the screen."""
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        assert page.evaluate(_FAINT_TEXT) == []
    size = page.viewport_size
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(size)
