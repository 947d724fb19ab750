import os
import signal
import time
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import octmonai
from octmonai import Decoder, Encoder, open_recording


@pytest.fixture(scope="module")
def pieces(codes, scanner):
    encoder = Encoder(scanner)
    return [*map(encoder.encode, codes[:3]), encoder.finish()]


def send(process, values):
    process.stdin.write(values.tobytes())
    process.stdin.flush()


@given(cuts=st.lists(st.floats(0, 1), max_size=6))
def test_a_stream_decodes_however_it_is_divided(pieces, codes, cuts):
    data, decoder = b"".join(pieces), Decoder()
    ends = [0, *sorted(round(cut * len(data)) for cut in cuts), len(data)]
    found = [one for a, b in pairwise(ends) for one in decoder.decode(data[a:b])]
    assert np.array_equal(found, codes[:3]) and decoder.finished


def test_all_that_arrived_before_a_cut_opens(pieces, codes, tmp_path):
    (tmp_path / "cut.octz").write_bytes(pieces[0] + pieces[1] + pieces[2][:999])
    recording = open_recording(tmp_path / "cut.octz", salvage=True)
    assert np.array_equal([recording[at] for at in recording.intact], codes[:2])


def test_a_profiles_tables_cost_little(codes, scanner):
    assert scanner.resample or scanner.wavelengths
    encoder = Encoder(scanner, rate=2)
    size = sum(map(len, map(encoder.encode, codes))) + len(encoder.finish())
    assert 8 * size / codes.size == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("command", ["reconstruct", "restore"])
def test_each_image_leaves_before_the_next_bscan_comes(start, codes, scanner, raw_profile, command):
    sender = start("pack", "-", "--scanner", raw_profile, "--out", "-")
    receiver = start(command, "-", "--bits", 5, "--out", "-", stdin=sender.stdout)
    for bscan in codes[:3]:
        send(sender, bscan)
        expected = getattr(octmonai, command)(bscan, scanner, 5)
        found = np.frombuffer(receiver.stdout.read(expected.nbytes), np.float32)
        assert found.reshape(expected.shape) == pytest.approx(expected, abs=1e-3)
    sender.stdin.close()
    assert (sender.wait(), receiver.wait()) == (0, 0)
    notes = receiver.stderr.read().splitlines()
    assert len(notes) == len(set(notes))


def test_a_stream_is_denoised_into_a_file(start, codes, raw_profile, tmp_path):
    process = start("denoise", "-", "--scanner", raw_profile, "--out", tmp_path / "a.nii")
    _, errors = process.communicate(codes[:3].tobytes())
    assert process.returncode == 0, errors
    images = octmonai.open_images(tmp_path / "a.nii")
    assert images.shape == (3, 512, 96) and "denoised" in images.metadata.description


def test_ctrl_c_leaves_a_growing_files_bscans_whole(start, codes, raw_profile, tmp_path):
    growing, data = tmp_path / "growing.bin", codes[:3].tobytes()
    growing.write_bytes(data[: len(data) // 2])
    sender = start("pack", growing, "--follow", "--scanner", raw_profile, "--out", "-")
    decoder, found, saved = Decoder(), [], b""
    for count in (1, 3):
        while len(found) < count:
            saved += (more := os.read(sender.stdout.fileno(), 2**20))
            assert more, sender.stderr.read()
            found += decoder.decode(more)
        with growing.open("ab") as file:
            file.write(data[growing.stat().st_size :])
    sender.send_signal(signal.SIGINT)
    (tmp_path / "a.octz").write_bytes(saved + sender.stdout.read())
    assert sender.wait() == 0
    assert np.array_equal(list(open_recording(tmp_path / "a.octz")), codes[:3])


def test_a_filling_folder_is_followed_in_order(start, codes, eye, tmp_path):
    np.save(tmp_path / "b9.npy", codes[0])
    sender = start("pack", tmp_path, "--follow", "--scanner", eye / "scanner.yaml", "--out", "-")
    receiver = start("unpack", "-", "--out", "-", stdin=sender.stdout)
    assert receiver.stdout.read(codes[0].nbytes) == codes[0].tobytes()
    np.save(tmp_path / "b10.npy", codes[1])
    assert receiver.stdout.read(codes[1].nbytes) == codes[1].tobytes()


def test_a_reader_that_leaves_ends_the_sender_quietly(start, eye):
    sender = start("pack", eye / "fringes.npy", "--out", "-")
    sender.stdout.read(100)
    time.sleep(0.2)
    assert sender.poll() is None  # it waits for the reader
    sender.stdout.close()
    assert sender.wait() == 0 and b"Traceback" not in sender.stderr.read()


def test_a_fifo_is_unpacked_to_a_file(start, pieces, codes, tmp_path):
    os.mkfifo(tmp_path / "link")
    receiver = start("unpack", tmp_path / "link", "--out", tmp_path / "a.npy")
    (tmp_path / "link").write_bytes(b"".join(pieces))
    assert receiver.wait() == 0, receiver.stderr.read()
    assert np.array_equal(np.load(tmp_path / "a.npy"), codes[:3])


def test_a_file_sent_down_a_pipe_keeps_its_byte_order(start, codes, scanner, tmp_path):
    layout = scanner.replace(dtype="uint16", alines=96, byte_order="big")
    (tmp_path / "scanner.yaml").write_text(layout.to_yaml())
    (tmp_path / "a.bin").write_bytes(stored := codes[:2].astype(">u2").tobytes())
    sent, errors = start("pack", tmp_path / "a.bin", "--out", "-").communicate()
    assert b"".join(values.tobytes() for values in Decoder().decode(sent)) == stored, errors
