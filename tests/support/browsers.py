"""Chromium on the console."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.processes import PASSWORD


@contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        # Desktop browsers block sound until a click. A headless one does only if told to.
        arguments = ["--autoplay-policy=document-user-activation-required"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


def signed_in(browser, service, name, script="", **options):
    """A page with its own cookies, whose `errors` are those of its scripts."""
    page = browser.new_page(**{"viewport": {"width": 1920, "height": 1080}, "locale": "en-GB"} | options)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.add_init_script(script)
    page.goto(service.url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    return page


def answer(page, button, **fields):
    """Press a button of the page, and fill in and send its dialog. `fields` are by the start of their labels."""
    page.get_by_role("main").get_by_role("button", name=button, exact=True).first.click()
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        control = dialog.get_by_label(label.replace("_", " ")).first
        control.select_option(label=value) if control.evaluate("e => e.tagName") == "SELECT" else control.fill(value)
    dialog.locator("button.primary").click()
    expect(dialog).to_be_hidden()
