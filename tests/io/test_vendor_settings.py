"""What vendors' and viewers' files state beside their values."""

import struct
import zipfile

import nibabel
import numpy as np
import pytest
import tifffile

from octmonai import Scanner, open_recording
from octmonai.errors import InputError
from octmonai.io.recordings import open_images

RNG = np.random.default_rng(0)
SAMPLES = np.arange(256)


def fringes(depth, amplitude=300):
    phases = RNG.uniform(0, 7, (24, 1))
    signal = amplitude * np.cos(2 * np.pi * depth * SAMPLES / 256 + phases)
    return (1000 + signal + RNG.normal(0, 2, signal.shape)).astype("<u2")


def thorimage(path, spectra, xml="", parts=()):
    entry = '<DataFile Type="Raw" SizeZ="256" SizeX="24" BytesPerPixel="2">data\\{}</DataFile>'
    with zipfile.ZipFile(path, "w") as archive:
        files = "".join(map(entry.format, spectra))
        archive.writestr("Header.xml", f"<Ocity><DataFiles>{files}</DataFiles>{xml}</Ocity>")
        chirps = dict.fromkeys(["Chirp.data", "Chirp_Cam1.data"], SAMPLES.astype("<f4"))
        for name, values in (chirps | spectra | dict(parts)).items():
            archive.writestr(f"data\\{name}", values.tobytes())
    return path


def test_two_cameras_are_channels_and_not_bscans(tmp_path, cli, refused):
    bright = [fringes(40) for _ in range(2)]
    spectra = {f"Spectral{n}.data": bright[n] for n in (0, 1)}
    spectra |= {f"Spectral{n}_Cam1.data": 500 + bright[n] // 2 for n in (0, 1)}
    path = thorimage(tmp_path / "a.oct", spectra)
    assert np.array_equal(list(open_recording(path)), bright)
    cli("polarimetry", path, "--out", tmp_path / "p")
    retardation = np.load(tmp_path / "p/retardation.npy")[:, 40]
    assert np.median(retardation) == pytest.approx(np.degrees(np.arctan(0.5)), abs=0.5)
    assert "two cameras" in refused("pack", path, "--out", tmp_path / "a.octz")


def test_thorimage_settings_reach_the_profile(tmp_path):
    xml = (
        "<Image><SizePixel><SizeX>24</SizeX><SizeY>2</SizeY></SizePixel><PixelSpacing>"
        "<SizeZ>0.0035</SizeZ><SizeX>0.01</SizeX><SizeY>0.02</SizeY></PixelSpacing></Image>"
        "<Acquisition><RefractiveIndex>1.4</RefractiveIndex>"
        "<SpeckleAveraging><SlowAxis>2</SlowAxis></SpeckleAveraging></Acquisition><Instrument>"
        "<BitDepth>12</BitDepth><BinaryToElectronCountScaling>500</BinaryToElectronCountScaling>"
        "</Instrument>"
    )
    spectra = {f"Spectral{n}.data": fringes(40) for n in range(4)}
    reference = {"ApodizationSpectrum.data": np.full(256, 500_000, "<f4")}
    path = thorimage(tmp_path / "a.oct", spectra, xml, reference)
    scanner = open_recording(path).scanner
    assert scanner.spacing_um == pytest.approx((20, 2.5, 10))
    assert (scanner.bits, scanner.repeats, scanner.reference[7]) == (12, 2, 1000)
    own = open_recording(path, Scanner(samples=256, refractive_index=1.75)).scanner
    assert own.spacing_um[1] == pytest.approx(2)


@pytest.mark.parametrize("depths", [(20, 20, 50, 50, 80, 80), (20, 50, 80, 20, 50, 80)])
def test_bioptigen_repeats_are_averaged_in_either_order(tmp_path, cli, depths):
    def field(key, value):
        value = struct.pack("<I", value) if isinstance(value, int) else value
        return struct.pack("<I", len(key)) + key + struct.pack("<I", len(value)) + value

    counts = {"FRAMECOUNT": 6, "LINECOUNT": 24, "LINELENGTH": 256, "SCANTYPE": 1, "FRAMES": 2}
    groups = [field(b"FRAMEHEADER", b"".join(field(k.encode(), n) for k, n in counts.items()))]
    groups += [field(b"FRAMEDATA", field(b"FRAMESAMPLES", fringes(z).tobytes())) for z in depths]
    (tmp_path / "a.OCU").write_bytes(bytes(6) + b"".join(group + bytes(4) for group in groups))
    cli("reconstruct", tmp_path / "a.OCU", "--out", tmp_path / "a.npy")
    profiles = np.load(tmp_path / "a.npy").mean(axis=2)
    assert [np.flatnonzero(own > own.max() - 3).tolist() for own in profiles] == [[20], [50], [80]]


def test_a_vol_of_circles_and_lines_has_no_step_between_bscans(write_vol, tmp_path):
    path = write_vol(tmp_path / "a.vol", RNG.random((3, 16, 8)))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 96, 6)
    path.write_bytes(data)
    metadata = open_images(path).metadata
    assert (metadata.pattern, metadata.spacing_um[0]) == ("circle-radial", None)


def test_imagejs_calibration_outranks_our_comment_after_a_resize(cli, write_vol, tmp_path):
    cli(
        "convert",
        write_vol(tmp_path / "a.vol", RNG.random((3, 16, 8))),
        "--out",
        tmp_path / "a.tif",
    )
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        pixels, stated = file.asarray(), file.imagej_metadata
    stated = {"Info": stated["Info"], "unit": "mm", "yunit": "um", "zunit": "cm", "spacing": 0.012}
    tifffile.imwrite(
        tmp_path / "b.tif",
        pixels[:, ::2, ::2],
        imagej=True,
        resolution=(1 / 0.023, 1 / 7.74),
        metadata=stated | {"axes": "ZYX"},
    )
    assert open_images(tmp_path / "b.tif").metadata.spacing_um == pytest.approx((120, 7.74, 23))


def test_ome_sizes_are_read_and_channels_refused(tmp_path):
    sizes = {"PhysicalSizeX": 0.01, "PhysicalSizeXUnit": "mm", "PhysicalSizeY": 3.5}
    pixels = np.zeros((2, 16, 8), np.uint8)
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, metadata=sizes | {"axes": "ZYX"})
    assert open_images(tmp_path / "a.ome.tif").metadata.spacing_um == (None, 3.5, 10)
    tifffile.imwrite(tmp_path / "b.ome.tif", pixels, metadata={"axes": "CYX"})
    with pytest.raises(InputError, match="several channels"):
        open_images(tmp_path / "b.ome.tif")


def test_a_channel_first_nifti_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.ones((1, 16, 8), "f4"), np.eye(4)), tmp_path / "a.nii")
    with pytest.raises(InputError, match="first axis is a channel"):
        open_images(tmp_path / "a.nii")
