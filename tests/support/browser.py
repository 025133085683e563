"""A page as Chromium shows it."""

import html
import json
import re
import subprocess

HARNESS = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).filter(each => each.checkVisibility()).map(each => each.textContent.trim());
const settled = () => new Promise(done => setTimeout(done, 50));
const press = key => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
const type = text => { filter.value = text; filter.dispatchEvent(new Event("input")); };
(async () => { %s })().catch(String).then(found => {
  parent.postMessage(document.body.dataset.found = JSON.stringify(found), "*");
});
</script>"""


# Chromium's window is never under 500 pixels wide, so a narrower page is shown in a frame.
FRAME = """<iframe src="page.html#%s" width="%d" height="844" style="border: 0"></iframe><script>
addEventListener("message", ({data}) => document.body.dataset.found = data);
</script>"""


def found_by(chromium, folder, text, script, test="", width=1400):
    """Open a page at a test, and return what a script finds there."""
    (folder / "page.html").write_text(text + HARNESS % script, "utf-8")
    (folder / "frame.html").write_text(FRAME % (test, width))
    address = (folder / "frame.html").as_uri() if width < 500 else f"{(folder / 'page.html').as_uri()}#{test}"
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={folder}"]
    options += [f"--window-size={width},900", "--virtual-time-budget=4000", "--dump-dom"]
    process = subprocess.run([chromium, *options, address], capture_output=True, text=True, timeout=120)
    return json.loads(html.unescape(re.search(r'data-found="([^"]*)"', process.stdout)[1]))
