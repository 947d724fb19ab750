"""Whatever goes in comes out bit for bit, and reads like the original."""

import lzma
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import octmonai
from octmonai import Scanner, open_recording, pack, unpack
from octmonai.packing.codec.contexts import decode_table, encode_table
from octmonai.packing.codec.lossless import decode_lossless, encode_lossless
from octmonai.packing.codec.stream import Stream, compress

CODES = np.random.default_rng(0).integers(1000, 3000, (4, 20, 64)).astype(np.uint16)
SCANNER = Scanner(samples=64, bit_depth=12)
TYPES = ["u1", "i1", "<u2", ">i2", "<u4", "<i4", "<i8", ">u8", "<f2", "<f4", ">f8"]


@given(st.sampled_from(TYPES).flatmap(lambda t: arrays(t, array_shapes(min_dims=2, max_dims=2))))
def test_any_values_come_back_bit_for_bit(values):
    stream = Stream(compress(encode_lossless(values)), 2**20)
    back = decode_lossless(stream, *values.shape, values.dtype)
    assert back.dtype == values.dtype and back.tobytes() == values.tobytes()


@given(st.integers(1, 70), st.integers(1, 70), st.floats(-4, 33), st.booleans())
def test_tables_of_any_size_and_spread_come_back(rows, columns, octave, blend):
    wide = np.random.default_rng(0).laplace(0, 2**octave, (rows, columns))
    table = wide.clip(-(2**31), 2**31 - 1).astype(np.int32)
    stream = Stream(compress(encode_table(table, 3, blend)), 2**20)
    assert np.array_equal(decode_table(stream, rows, columns), table) and not len(stream.rest)


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ({"dtype": "uint16", "byte_order": "big"}, CODES.astype(">u2")),
        ({"dtype": "int16", "shift": 4}, (CODES.astype("<i2") - 2048) << 4),
        ({"dtype": "uint16", "shift": 4}, CODES << 4 | CODES % 3),
        ({"dtype": "uint32", "shift": 20}, CODES.astype("<u4") << 20 | CODES),
        ({"dtype": "uint8", "bit_depth": 3}, (CODES >> 9).astype("u1")),
        ({"dtype": "float32", "full_scale": (-1, 1)}, (CODES / 2048.1 - 1).astype("<f4")),
        ({"dtype": "uint16", "channels": 2, "channel": 1}, np.stack([CODES[::-1], CODES], -1)),
        (
            {"dtype": "uint16", "crop": (9, 50), "keep_alines": (2, 18), "bidirectional": True},
            CODES,
        ),
        ({"dtype": "uint16", "repeats": 2, "reference": CODES[0, 0] + 0.1}, CODES),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_headerless_file_and_its_images_survive(keys, values, cli, tmp_path):
    (tmp_path / "scanner.yaml").write_text(SCANNER.replace(alines=20, **keys).to_yaml())
    (tmp_path / "a.bin").write_bytes(values.tobytes())
    assert "lossless" in cli("pack", tmp_path / "a.bin", "--out", tmp_path / "a.octz").out
    cli("reconstruct", tmp_path / "a.bin", "--out", tmp_path / "expected.npy")
    cli("pack", tmp_path / "a.bin", "--rate", 7, "--out", tmp_path / "lossy.octz")
    error = np.array(list(open_recording(tmp_path / "lossy.octz")), float)
    assert (error - list(open_recording(tmp_path / "a.bin"))).std() < 150  # of the codes' 580

    (tmp_path / "scanner.yaml").write_text("samples: 99")  # the receiver's own scanner
    cli("pack", tmp_path / "a.octz", "--out", tmp_path / "again.octz")
    assert (tmp_path / "again.octz").read_bytes() == (tmp_path / "a.octz").read_bytes()
    for name in ("b.bin", "b.npy"):
        cli("unpack", tmp_path / "a.octz", "--out", tmp_path / name)
    assert (tmp_path / "b.bin").read_bytes() == np.load(tmp_path / "b.npy").tobytes()
    assert (tmp_path / "b.bin").read_bytes() == values.tobytes()
    for name in ("a.octz", "b.bin", "b.npy"):
        cli("reconstruct", tmp_path / name, "--out", tmp_path / "image.npy")
        assert np.array_equal(np.load(tmp_path / "image.npy"), np.load(tmp_path / "expected.npy"))


@pytest.mark.parametrize("shape", [(1, 1, 16), (3, 1, 17), (2, 67, 131)])
def test_odd_sizes(shape, tmp_path):
    values, scanner = np.resize(CODES, shape), Scanner(samples=shape[2], bit_depth=12)
    pack(values, scanner, tmp_path / "a.octz")
    octmonai.unpack_to(tmp_path / "a.octz", tmp_path / "a.npy")
    assert np.array_equal(list(open_recording(tmp_path / "a.npy", warn=False)), values)


def test_each_bscans_own_reference_travels_with_it(cli, tmp_path):
    header = bytearray(b"SD01RAW23400000".ljust(552, b"\0"))
    struct.pack_into("<iii8xi44xH", header, 16, 4, 20, 32, 64, 3)
    frames = np.concatenate([CODES[::-1, :3], CODES], axis=1).tobytes()
    chirp = (63 * np.linspace(0, 1, 64) ** 1.1).astype("<f4").tobytes()
    (tmp_path / "a.raw").write_bytes(header + frames + bytes(4 * 64) + chirp)
    cli("pack", tmp_path / "a.raw", "--out", tmp_path / "a.octz")
    cli("unpack", tmp_path / "a.octz", "--out", tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), CODES)
    original, *copies = (open_recording(tmp_path / f"a.{end}") for end in ("raw", "octz", "npy"))
    assert not np.array_equal(original[1], CODES[1])
    for copy in copies:
        assert np.array_equal(list(copy), list(original)) and copy.scanner == original.scanner


def test_the_background_travels_and_no_name_does(tmp_path):
    scipy.io.savemat(tmp_path / "JaneDoe.mat", {"JaneDoe": CODES << 4, "other": CODES})
    scipy.io.savemat(tmp_path / "dark.mat", {"JaneDoe": CODES[:1] << 4})
    given = tmp_path / "JaneDoe.mat", SCANNER.replace(variable="JaneDoe", shift=4)
    pack(*given, tmp_path / "a.octz", background=tmp_path / "dark.mat")
    received = open_recording(tmp_path / "a.octz")
    assert np.allclose(received.scanner.reference, CODES[0].mean(axis=0))
    assert "Jane" not in unpack(tmp_path / "a.octz").scanner.to_yaml()


def test_several_files_become_one_or_one_each(cli, refused, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/scanner.yaml").write_text(SCANNER.to_yaml())
    for index, bscan in enumerate(CODES):
        np.save(tmp_path / f"in/b{index}.npy", bscan)
    cli("pack", tmp_path / "in", "--out", tmp_path / "a.octz")
    assert np.array_equal(unpack(tmp_path / "a.octz").values, CODES)
    assert np.array_equal(unpack(tmp_path / "a.octz", bscans=(2, 3)).values, CODES[2:3])
    cli("pack", tmp_path / "in", "--out", tmp_path / "packed")
    cli("unpack", tmp_path / "packed", "--out", tmp_path / "back")
    for folder in ("packed", "back"):
        assert np.array_equal(list(open_recording(tmp_path / folder)), CODES)
    pack(CODES, SCANNER.replace(dispersion=[9]), tmp_path / "packed/other.octz")
    assert "another scanner" in refused(
        "reconstruct", tmp_path / "packed", "--out", tmp_path / "i.npy"
    )
    pack(CODES, SCANNER, tmp_path / "back/a.octz")
    assert "twice" in refused("reconstruct", tmp_path / "back", "--out", tmp_path / "i.npy")
    np.save(tmp_path / "in/b9.npy", CODES.astype(np.int32))
    assert "b9.npy holds int32" in refused("pack", tmp_path / "in", "--out", tmp_path / "b.octz")


def test_mistakes_are_refused_and_leave_nothing(refused, tmp_path):
    packed = pack(CODES, SCANNER, tmp_path / "a.octz").path
    assert "also an input" in refused("pack", packed, "--out", packed)
    assert "End it in .octz" in refused("pack", packed, "--out", tmp_path / "b.zip")
    assert "no rate" in refused("pack", packed, "--rate", "nan", "--out", tmp_path / "b.octz")
    assert "higher --rate" in refused("pack", packed, "--rate", 0.1, "--out", tmp_path / "b.octz")
    assert "reconstruct" in refused("unpack", packed, "--out", tmp_path / "b.png")
    assert "0 and 4" in refused("unpack", packed, "--bscans", 3, 9, "--out", tmp_path / "b.npy")
    assert list(tmp_path.glob("[!.]*")) == [packed]


def test_memory_does_not_grow_with_the_length(codes, scanner, tmp_path):
    np.save(tmp_path / "a.npy", np.resize(codes, (150, *codes.shape[1:])))
    pack(codes[:1], scanner, tmp_path / "a.octz")  # loads the kernels
    unpack(tmp_path / "a.octz")
    tracemalloc.start()
    pack(tmp_path / "a.npy", scanner, tmp_path / "a.octz", overwrite=True)
    octmonai.unpack_to(tmp_path / "a.octz", tmp_path / "b.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "a.npy").stat().st_size * 0.7


def test_packing_loads_neither_torch_nor_mlflow(eye, tmp_path):
    script = (
        "import sys; from octmonai.cli import main; eye, out = sys.argv[1:]\n"
        "assert main(['pack', eye, '--rate', '2', '--out', out]) == main(['info', out]) == 0\n"
        "assert not {'torch', 'monai', 'mlflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, eye, tmp_path / "a.octz"], check=True)


@pytest.mark.parametrize("bits", [3, 12])
def test_a_simulated_eye_is_smaller_than_with_xz(bits, codes, scanner, tmp_path):
    values = (codes[:4] >> 12 - bits).astype("u1" if bits < 9 else "u2")
    size = pack(values, Scanner(samples=1024, bit_depth=bits), tmp_path / "a.octz").size
    assert size < len(lzma.compress(values.tobytes()))


@pytest.mark.parametrize(("name", "most"), [("tape", 6.6), ("cscan", 3.9)])
def test_real_recordings_reach_their_sizes(name, most, real, tmp_path):
    path = real / "fringes" / name / "fringes.npy"
    assert pack(path, None, tmp_path / "a.octz").rate < most
    assert np.array_equal(unpack(tmp_path / "a.octz").values, np.load(path))
