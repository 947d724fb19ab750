"""A transfer that goes wrong gives every intact B-scan, and never passes a lost one for data."""

import contextlib
import struct
import zlib

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from octmonai import InputError, Scanner, open_recording, pack, reconstruct, unpack
from octmonai.io import octz

CODES = np.random.default_rng(0).integers(1000, 3000, (6, 20, 64)).astype(np.uint16)
SCANNER = Scanner(samples=64, bit_depth=12, reference=CODES[0, 0], noise_db=-60)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The file's records: the profile, six B-scans, and the profile again."""
    path = pack(CODES, SCANNER, tmp_path_factory.mktemp("sent") / "a.octz").path
    return [b"OCTZ" + rest for rest in path.read_bytes().split(b"OCTZ")[1:]]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("received") / "a.octz"


@given(st.floats(0, 0.999), st.sampled_from([0, 1, 50, 4000, 10**6]), st.binary(max_size=99))
def test_any_bytes_missing_changed_or_added_lose_only_their_own_bscans(
    sent, path, where, missing, added
):
    data = b"".join(sent)
    at = int(where * len(data))
    path.write_bytes(received := data[:at] + added + data[at + missing :])
    lost = tuple(index for index in range(6) if sent[1 + index] not in received)
    if len(lost) == 6:
        with pytest.raises(InputError, match=r"a\.octz"):
            unpack(path, salvage=True)
        return
    values, scanner = unpack(path, salvage=True)
    assert scanner.lost_bscans == lost
    assert np.array_equal(np.delete(values, lost, 0), np.delete(CODES, lost, 0))


def test_every_command_names_the_lost_bscans_and_fails(sent, path, cli, refused, tmp_path):
    path.write_bytes(b"".join([*sent[:2], sent[2][:-1], *sent[3:5], sent[5][:99]]))
    lost, expected = [1, 4, 5], reconstruct(CODES, SCANNER, 5)
    assert "B-scans 1, 4-5 of 6" in refused("info", path)
    assert "B-scans 1, 4-5 of 6" in refused("unpack", path, "--out", tmp_path / "a.npy")
    cli("unpack", path, "--bscans", 2, 4, "--out", tmp_path / "part.npy")
    assert np.array_equal(np.load(tmp_path / "part.npy"), CODES[2:4])
    for source in (path, tmp_path / "a.npy"):
        for command in ("restore", "reconstruct"):
            assert "1, 4-5" in refused(command, source, "--bits", 5, "--out", tmp_path / "i.npy")
            images = np.load(tmp_path / "i.npy")
            assert np.allclose(images[lost], -200) and images[0].mean() > -80
        assert np.array_equal(np.delete(images, lost, 0), np.delete(expected, lost, 0))
        assert "1, 4-5" in refused("pack", source, "--out", tmp_path / "b.octz")
        with pytest.raises(InputError, match="1, 4-5"):
            open_recording(source)
    with pytest.raises(InputError, match="salvage"):
        unpack(path)
    with pytest.raises(InputError, match="lost_bscans"):
        reconstruct(*unpack(path, salvage=True))
    with pytest.raises(InputError, match="B-scan 4"):
        open_recording(path, salvage=True)[4]


@pytest.mark.parametrize("at", [0, 4, 20, 60])
def test_a_damaged_start_loses_nothing(at, sent, path, refused, tmp_path):
    data = bytearray(b"".join(sent))
    data[at] ^= 2
    path.write_bytes(data)
    assert "no B-scan is lost" in refused("unpack", path, "--out", tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), CODES)
    assert open_recording(path).scanner == SCANNER


def test_without_either_profile_the_values_are_still_there(sent, path, refused, tmp_path):
    path.write_bytes(b"".join(sent[1:-1]))
    assert "--scanner" in refused("reconstruct", path, "--out", tmp_path / "i.npy")
    assert "profile is lost" in refused("unpack", path, "--out", tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), CODES)
    assert np.array_equal(list(open_recording(path, SCANNER)), CODES)


def test_another_files_bscan_is_not_taken_for_this_ones(sent, path, tmp_path):
    other = pack(CODES[::-1], SCANNER, tmp_path / "b.octz").path.read_bytes().split(b"OCTZ")
    path.write_bytes(b"".join([*sent[:3], b"OCTZ" + other[4], *sent[4:]]))
    assert unpack(path, salvage=True).scanner.lost_bscans == (2,)


def test_records_are_found_across_the_readers_blocks(sent, path, monkeypatch):
    monkeypatch.setattr(octz, "_READ_BYTES", 7)
    path.write_bytes(b"".join(sent))
    assert np.array_equal(unpack(path).values, CODES)


def rewritten(record, offset, field):
    head = record[:offset] + field + record[offset + len(field) : 40]
    return head + struct.pack("<I", zlib.crc32(head)) + record[44:]


@pytest.mark.parametrize(
    ("offset", "field", "words"),
    [
        (4, b"\3", "Upgrade octmonai"),
        (8, b"|O8 ", "beyond the format's"),
        (20, struct.pack("<I", 2**31), "beyond the format's"),
        (20, struct.pack("<I", 2**20), "another size"),
    ],
)
def test_later_versions_and_false_heads_are_refused(
    offset, field, words, sent, path, refused, tmp_path
):
    path.write_bytes(b"".join(rewritten(record, offset, field) for record in sent))
    assert words in refused("unpack", path, "--out", tmp_path / "a.npy")
    assert words in refused("reconstruct", path, "--out", tmp_path / "a.npy")
    assert not list(tmp_path.iterdir())


def test_a_false_length_does_not_fill_the_disk(sent, path, refused, tmp_path):
    path.write_bytes(b"".join(rewritten(r, 16, struct.pack("<I", 2**20)) for r in sent))
    assert "6-1048575" in refused("unpack", path, "--out", tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), CODES)


@given(st.booleans(), st.floats(0, 0.999), st.binary(min_size=1, max_size=8))
def test_nonsense_under_a_right_checksum_ends_in_values_or_one_line(path, lossy, where, nonsense):
    pack(CODES[:1], SCANNER.without("reference"), path, 9 if lossy else None, overwrite=True)
    record = octz.find_records(path)[1]
    with path.open("rb") as file:
        content = bytearray(zstandard.decompress(octz.read_payload(file, record)))
    at = int(where**3 * len(content))
    content[at : at + len(nonsense)] = nonsense
    path.write_bytes(octz.make_record(record.form, 0, zstandard.compress(bytes(content))))
    with contextlib.suppress(InputError), np.errstate(all="ignore"):
        assert unpack(path).values.shape == (1, 20, 64)
