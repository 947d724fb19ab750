"""The page in a real Chromium. VIEWER_SCREENSHOTS names a folder that gets a picture of each
state."""

import csv
import io
import os
import shutil
import signal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import octmonai
from octmonai.signal.display import to_picture


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium")
    expect.set_options(timeout=90_000)  # the first picture may have to compile kernels
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, request):
    page, errors = browser.new_page(viewport={"width": 1280, "height": 760}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    if folder := os.environ.get("VIEWER_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.name}.png")
    page.close()
    assert not errors


def address_of(process):
    line = process.stdout.readline().decode().strip()
    assert line, process.stderr.read()
    return line


@pytest.fixture
def view(start, page, tmp_path):
    def run(*arguments):
        process = start("view", *arguments, "--no-browser", cwd=tmp_path)
        page.goto(address_of(process))
        page.wait_for_selector("#stage[data-index]", timeout=90_000)
        return process

    return run


def after_picture(page, action):
    page.evaluate("delete document.getElementById('stage').dataset.index")
    action()
    page.wait_for_selector("#stage[data-index]", timeout=90_000)


def shown(page):
    return np.asarray(
        Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"), float
    )


def likeness(pixels, picture):
    """Their correlation, at a size where the captions hardly count."""
    small = (
        Image.fromarray(np.float32(own)).resize((48, 128), Image.BOX)
        for own in (pixels[..., 1], picture)
    )
    return np.corrcoef([np.asarray(own)[8:-8].ravel() for own in small])[0, 1]


def saved_by(page, button, path):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path


def test_keys_and_wheel_show_the_commands_own_images(view, page, eye, codes, scanner, tmp_path):
    view(eye / "fringes.npy")
    pictures = to_picture(octmonai.reconstruct(codes, scanner), scanner)
    after_picture(page, lambda: page.keyboard.press("Home"))
    assert np.argmax([likeness(shown(page), own) for own in pictures]) == 0
    page.mouse.move(400, 300)
    after_picture(page, lambda: page.mouse.wheel(0, 100))
    assert likeness(shown(page), pictures[1]) > 0.98
    expect(page.locator("#readout")).to_contain_text("dBFS")
    expect(page.locator("#filled")).to_be_hidden()
    after_picture(page, lambda: page.click("#en-face", position={"x": 20, "y": 3}))
    expect(page.locator("#stage")).to_have_attribute("data-index", "9")
    picture = Image.open(saved_by(page, "#save-picture", tmp_path / "a.png")).convert("RGB")
    assert likeness(np.asarray(picture), pictures[9]) > 0.98


def test_fewer_bits_are_shown_beside_their_restoration(view, page, eye, codes, scanner):
    view(eye / "fringes.npy")
    after_picture(page, lambda: page.locator("#bits").fill("5"))
    after_picture(page, lambda: page.select_option("#second", "restored"))
    halves = np.array_split(shown(page), 2, axis=1)
    for half, call in zip(halves, (octmonai.reconstruct, octmonai.restore), strict=True):
        assert likeness(half, to_picture(call(codes[5], scanner, 5), scanner)) > 0.95
    assert (halves[1][:40, :, 0] - halves[1][:40, :, 2] > 100).any()  # its amber mark


@pytest.mark.parametrize("layer", ["denoised", "uncertainty"])
def test_a_wiper_changes_only_its_own_side(view, page, eye, layer):
    view(eye / "fringes.npy")
    after_picture(page, lambda: page.locator("#bits").fill("6"))
    before = shown(page)
    after_picture(page, lambda: page.select_option("#second", layer))
    after_picture(page, lambda: page.select_option("#arrange", "wiper"))
    change = np.abs(shown(page) - before)
    assert change[:, :400].mean() < 0.1 and change[:, 600:].mean() > 5


def test_dispersion_is_saved_in_the_profile(view, page, eye, scanner, tmp_path):
    view(eye / "fringes.npy")
    before = shown(page)
    after_picture(page, lambda: page.locator("#a2").fill("60"))
    assert np.abs(shown(page) - before).mean() > 5
    saved = octmonai.Scanner.load(saved_by(page, "#save-profile", tmp_path / "a.yaml"))
    assert saved.dispersion[0] == pytest.approx(sum(scanner.dispersion[:1]) + 60)


def test_a_dragged_line_is_undone_saved_and_measured(
    view, page, cli, codes, scanner, eye, tmp_path
):
    cli("reconstruct", eye / "fringes.npy", "--out", tmp_path / "eye.nii")
    process = view(tmp_path / "eye.nii")
    page.check("#retina")
    expect(page.locator("#measures")).to_contain_text("µm")
    page.select_option("#line", "2")
    box, before = page.locator("#stage").bounding_box(), page.inner_text("#measures")

    def drag():
        for share in (0.3, 0.6):
            page.mouse.move(
                box["x"] + share * box["width"], box["y"] + box["height"] * 400.5 / 512, steps=4
            )
            (page.mouse.down if share < 0.5 else page.mouse.up)()
        expect(page.locator("#measures")).not_to_have_text(before, use_inner_text=True)

    drag()
    page.click("#undo")
    expect(page.locator("#measures")).to_have_text(before, use_inner_text=True)
    drag()
    table = saved_by(page, "#save-table", tmp_path / "edited.csv")
    cli("segment", tmp_path / "eye.nii", "--boundaries", table, "--out", tmp_path / "out")
    rows = csv.DictReader((tmp_path / "out/boundaries.csv").read_text().splitlines())
    (row,) = (row for row in rows if (row["bscan"], row["aline"]) == ("5", "43"))
    assert float(row["csi"]) == pytest.approx(400, abs=2)
    with page.expect_response("**/edit*"):
        page.mouse.click(box["x"] + 100, box["y"] + 0.7 * box["height"])
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0 and (tmp_path / "unsaved_boundaries_1.csv").is_file()


def test_two_channels_have_polarization_overlays(view, page, cohort):
    view(next(cohort.glob("*/*/fringes.npy")), "--scanner", cohort / "scanner.yaml")
    after_picture(page, lambda: page.select_option("#first", "retardation"))
    assert np.mean(np.ptp(shown(page), axis=2) > 30) > 0.1


def test_a_stream_is_followed_paused_and_saved_whole(start, page, codes, raw_profile, tmp_path):
    sender = start("pack", "-", "--scanner", raw_profile, "--out", "-")
    viewer = start("view", "-", "--no-browser", "--save", tmp_path / "a.octz", stdin=sender.stdout)

    def send(bscans):
        sender.stdin.write(bscans.tobytes())
        sender.stdin.flush()

    send(codes[:1])
    page.goto(address_of(viewer))
    send(codes[1:4])
    expect(page.locator("#stage")).to_have_attribute("data-index", "3")
    expect(page.locator("#pace")).to_contain_text("B-scans/s")
    page.click("#pause")
    send(codes[4:])
    sender.stdin.close()
    expect(page.locator("#pace")).to_contain_text("ended, with 10 B-scans")
    expect(page.locator("#stage")).to_have_attribute("data-index", "3")
    viewer.send_signal(signal.SIGINT)
    assert viewer.wait() == 0
    assert np.array_equal(list(octmonai.open_recording(tmp_path / "a.octz")), codes)


def test_only_its_own_address_is_answered_and_no_patient_detail(start, write_vol, tmp_path):
    path = write_vol(tmp_path / "SECRET.vol", np.random.default_rng(0).random((2, 32, 32)))
    address = urlsplit(address_of(start("view", path, "--no-browser")))
    token = address.query.removeprefix("token=")

    def get(target, **headers):
        connection = HTTPConnection(address.hostname, address.port)
        connection.request("GET", target, headers=headers)
        with connection.getresponse() as response:
            found = response.status, response.read()
        connection.close()
        return found

    status, about = get(f"/{token}/about")
    assert address.hostname == "127.0.0.1" and status == 200 and b"SECRET" not in about
    assert get("/wrong/about")[0] == get("/")[0] == 403
    assert get(f"/{token}/about", Host="example.org")[0] == 403
    assert get(f"/{token}/about", Origin="http://example.org")[0] == 403
    assert get(f"/{token}/..%2Fserver.py")[0] == get(f"/{token}/server.py")[0] == 404
    assert get(f"/{token}/picture?layer=plain&index=2")[0] == 400
