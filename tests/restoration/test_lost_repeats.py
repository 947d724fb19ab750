import numpy as np


def test_a_lost_repeat_is_left_out_of_the_average(cli, codes, scanner, tmp_path):
    """The repeats are identical, so the average of any of them is the image of one."""
    np.save(tmp_path / "a.npy", codes[[0] * 6])
    profile = scanner.replace(repeats=2, lost_bscans=[2, 4, 5])
    (tmp_path / "a.npy.yaml").write_text(profile.to_yaml())
    outputs = ["--out", tmp_path / "image.npy", "--uncertainty", tmp_path / "sd.npy"]
    cli("restore", tmp_path / "a.npy", "--bits", 5, *outputs, status=1)
    image, deviation = np.load(tmp_path / "image.npy"), np.load(tmp_path / "sd.npy")
    np.testing.assert_allclose(image[1], image[0], atol=0.01)
    np.testing.assert_allclose(deviation[1], deviation[0], atol=0.01)
    assert image[2].max() < -150
