"""Each format is written here as its maker writes it, and must give back the same codes."""

import contextlib
import struct
import tracemalloc
import zipfile

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from octmonai import InputError, Scanner, open_recording, reconstruct
from octmonai.io.outputs import save_reconstruction

CODES = np.random.default_rng(0).integers(1000, 3000, (3, 20, 64)).astype(np.uint16)
REFERENCES = (2000 + np.arange(3)[:, None, None] + np.zeros((3, 4, 64))).astype("<u2")
CHIRP = (63 * np.linspace(0, 1, 64) ** 1.1).astype("<f4")
SCANNER = Scanner(samples=64, bit_depth=12)


def read(path, **keys):
    return np.array(list(open_recording(path, SCANNER.replace(**keys))))


def packed(layout):
    a, b = CODES.reshape(-1, 2).T
    return np.stack(layout(a, b), axis=1).astype(np.uint8).tobytes()


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        ({"dtype": "uint16", "byte_order": "big"}, CODES.astype(">u2").tobytes()),
        ({"dtype": "int16"}, (CODES.astype("<i2") - 2048).tobytes()),
        ({"dtype": "int16", "shift": 4}, ((CODES.astype("<i2") - 2048) << 4).tobytes()),
        ({"dtype": "uint16", "shift": 4}, (CODES << 4 | 5).tobytes()),
        (
            {"dtype": "float32", "full_scale": (-0.4, 0.4)},
            (CODES * 0.8 / 4096 - 0.4).astype("<f4").tobytes(),
        ),
        (
            {"dtype": "uint16", "channels": 2, "channel": 1},
            np.stack([0 * CODES, CODES], -1).tobytes(),
        ),
        (
            {
                "dtype": "uint16",
                "header_bytes": 7,
                "frame_header_bytes": 3,
                "frame_footer_bytes": 2,
            },
            b"HEADER!" + b"".join(b"abc" + bscan.tobytes() + b"yz" for bscan in CODES),
        ),
        ({"dtype": "mono12p"}, packed(lambda a, b: (a % 256, a // 256 + b % 16 * 16, b // 16))),
        ({"dtype": "mono12packed"}, packed(lambda a, b: (a // 16, a % 16 + b % 16 * 16, b // 16))),
        ({"dtype": "packed12be"}, packed(lambda a, b: (a // 16, a % 16 * 16 + b // 256, b % 256))),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_headerless_layouts(tmp_path, keys, data):
    (tmp_path / "a.bin").write_bytes(data)
    assert np.array_equal(read(tmp_path / "a.bin", alines=20, **keys), CODES)


def hdf5(path, array, name="scan/raw"):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset(name, data=array, compression="gzip")
        file["rate"] = [[70000.0]]


def matlab_73(path, array):
    hdf5(path, array.T, "raw")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def pages(path, array):
    with tifffile.TiffWriter(path) as file:
        for page in array:
            file.write(page, compression="lzw")


WRITERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "a.npz": lambda path, array: np.savez_compressed(path, raw=array, wavelengths=np.arange(64)),
    "old.mat": lambda path, array: scipy.io.savemat(
        path, {"raw": array.astype(float), "note": "x"}
    ),
    "new.mat": matlab_73,
    "a.h5": hdf5,
    "a.tif": lambda path, array: tifffile.imwrite(path, array, photometric="minisblack"),
    "pages.tiff": pages,
    "a.nii": lambda path, array: nibabel.Nifti1Image(array, np.eye(4)).to_filename(path),
    "a.nii.gz": lambda path, array: nibabel.Nifti1Image(array, np.eye(4)).to_filename(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_array_formats_in_any_order_of_axes(tmp_path, name, monkeypatch):
    monkeypatch.setattr("octmonai.io.stored._BLOCK_BYTES", 11000)  # so that there are several
    path = tmp_path / name
    WRITERS[name](path, CODES)
    assert np.array_equal(read(path), CODES)
    WRITERS[name](path, CODES.transpose(0, 2, 1) if "tif" in name else CODES.T)
    assert np.array_equal(read(path), CODES)
    WRITERS[name](path, CODES.transpose(1, 0, 2))
    assert np.array_equal(read(path, axes=["aline", "bscan", "sample"]), CODES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=name):
        read(path)


def test_one_long_list_of_alines_is_cut_by_alines(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"raw": CODES.reshape(-1, 64).T})
    assert np.array_equal(read(tmp_path / "a.mat", alines=20), CODES)


def test_low_bit_volts_give_their_bit_depth(tmp_path):
    np.save(tmp_path / "a.npy", (CODES >> 8) / 8 - 1)
    recording = open_recording(tmp_path / "a.npy", Scanner(samples=64, full_scale=(-1, 1)))
    assert recording.scanner.bits == 4 and np.array_equal(list(recording), CODES >> 8)


def test_what_is_ambiguous_names_the_key_that_settles_it(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"dark": CODES[0], "raw": np.resize(CODES, (64, 64))})
    with pytest.raises(InputError, match=r"dark \(20, 64\), raw .*`variable`"):
        read(tmp_path / "a.mat")
    with pytest.raises(InputError, match="axes"):
        read(tmp_path / "a.mat", variable="raw")
    np.save(tmp_path / "volts.npy", CODES / 1000)
    with pytest.raises(InputError, match=r"look like volts.*full_scale"):
        read(tmp_path / "volts.npy")


def thorlabs_raw(path):
    header = bytearray(b"SD01RAW23400000".ljust(552, b"\0"))
    struct.pack_into("<iii8xi44xH", header, 16, 3, 20, 32, 64, 4)
    frames = b"".join(r.tobytes() + c.tobytes() for r, c in zip(REFERENCES, CODES, strict=True))
    path.write_bytes(header + frames + bytes(4 * 64) + CHIRP.tobytes())


def thorlabs_oct(path):
    regions = 'ApoRegionStart0="0" ApoRegionEnd0="4" ScanRegionStart0="4" ScanRegionEnd0="24"'
    entry = '<DataFile Type="Raw" SizeZ="64" SizeX="24" BytesPerPixel="2" {}>'
    entry += "data\\Spectral{}.data</DataFile>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "Header.xml",
            f"<Ocity><DataFiles>{''.join(entry.format(regions, n) for n in range(3))}</DataFiles>"
            "<Image><PixelSpacing><SpacingZ>0.0035</SpacingZ><SpacingX>0.01</SpacingX>"
            "</PixelSpacing></Image>"
            "<Instrument><RawDataIsSigned>False</RawDataIsSigned></Instrument></Ocity>",
        )
        archive.writestr("data\\Chirp.data", CHIRP.tobytes())
        for n in range(3):
            archive.writestr(
                f"data\\Spectral{n}.data", REFERENCES[n].tobytes() + CODES[n].tobytes()
            )


def bioptigen(path):
    def field(key, value):
        value = struct.pack("<I", value) if isinstance(value, int) else value
        return struct.pack("<I", len(key)) + key + struct.pack("<I", len(value)) + value

    counts = field(b"FRAMECOUNT", 3) + field(b"LINECOUNT", 20) + field(b"LINELENGTH", 64)
    groups = [
        field(b"FRAMEHEADER", counts + field(b"DESCRIPTION", b"a name") + field(b"CONFIG", b"x=1"))
    ]
    for bscan in CODES:
        start = field(b"FRAMEDATETIME", bytes(16)) + field(b"FRAMELINES", 20)
        groups.append(field(b"FRAMEDATA", start + field(b"FRAMESAMPLES", bscan.tobytes())))
    path.write_bytes(b"\xa5\xa7\xff\xff\x6a\x00" + b"".join(group + bytes(4) for group in groups))


@pytest.mark.parametrize(("name", "write"), [("a.img", thorlabs_raw), ("a.oct", thorlabs_oct)])
def test_thorlabs_files_bring_their_chirp_and_each_frames_reference(tmp_path, name, write):
    write(tmp_path / name)
    recording = open_recording(tmp_path / name, SCANNER.replace(refractive_index=1.4))
    optics = SCANNER.replace(resample=np.interp(range(64), CHIRP, range(64)))
    expected = reconstruct(CODES[2], optics.replace(reference=REFERENCES[2, 0]))
    assert np.allclose(
        10 ** (reconstruct(recording[2], recording.scanner) / 20), 10 ** (expected / 20), atol=1e-5
    )
    assert recording.scanner.spacing_um == ((None, 3.5, 10) if name == "a.oct" else (None,) * 3)


def test_bioptigen_needs_no_profile(tmp_path):
    bioptigen(tmp_path / "a.OCU")
    assert np.array_equal(list(open_recording(tmp_path / "a.OCU")), CODES)


OWN_PARSERS = {
    "a.raw": thorlabs_raw,
    "a.oct": thorlabs_oct,
    "a.ocu": bioptigen,
    "a.bin": CODES.tofile,
}


@pytest.mark.parametrize("name", OWN_PARSERS)
@given(data=st.data())
def test_a_cut_or_corrupt_file_is_refused_cheaply_or_read_whole(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("damaged")
    path, out = folder / name, folder / "out.npy"
    OWN_PARSERS[name](path)
    content = bytearray(path.read_bytes())
    cut = data.draw(st.booleans())
    if cut:
        del content[
            data.draw(
                st.integers(0, len(content) - 5).filter(lambda n: n % CODES[0].nbytes or not n)
            ) :
        ]
    for _ in range(0 if cut else data.draw(st.integers(1, 4))):
        at = data.draw(
            st.integers(0, 160) | st.integers(-300, -5) | st.integers(0, len(content) - 5)
        )
        content[at : at + 4] = data.draw(
            st.sampled_from([b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4)])
            | st.binary(min_size=4, max_size=4)
        )
    path.write_bytes(content)
    scanner = SCANNER.replace(dtype="uint16", alines=20) if name == "a.bin" else None

    reconstruct(CODES, SCANNER)  # compiled before memory is watched
    tracemalloc.start()
    with pytest.raises(InputError, match=name) if cut else contextlib.suppress(InputError):
        save_reconstruction(open_recording(path, scanner), out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7 and set(folder.glob("[!.]*")) <= {path, out}
    assert not out.exists() or (not cut and np.isfinite(np.load(out)).all())
