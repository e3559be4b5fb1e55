"""Arrays and images, as users save them."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 7


@pytest.fixture
def through(ingot, write_model):
    """Gives what a model with this input receives."""

    def run(declaration, *arguments):
        model = write_model(f"g ({declaration} x) => ({declaration} y) {{ y = Identity(x) }}")
        ingot("run", model, "--target", "reference", "-o", "out.npz", *arguments)
        return np.load("out.npz")["y"]

    return run


def save_zip64(path, x):
    with zipfile.ZipFile(path, "w") as archive, archive.open("x.npy", "w", force_zip64=True) as entry:
        np.lib.format.write_array(entry, x, version=(2, 0))


@pytest.mark.parametrize(
    "array",
    [ARRAY, np.asfortranarray(ARRAY), ARRAY.astype(">f4"), np.asfortranarray(ARRAY.astype(">f8"))],
    ids=["plain", "fortran", "big-endian", "all-at-once"],
)
@pytest.mark.parametrize("save", [lambda file, x: np.save(file, x), np.savez, np.savez_compressed, save_zip64])
def test_every_form_of_an_array_gives_the_same_values(through, array, save):
    with open("in", "wb") as file:
        save(file, x=array)
    np.testing.assert_array_equal(through("float[2,3,4]", "-i", "in"), ARRAY, strict=True)


@pytest.mark.parametrize(
    ("declaration", "array"),
    [
        ("bool[2]", np.array([True, False])),
        ("float16[2]", np.float16([0.1, 65504])),
        ("double", np.float64(0.1)),
        ("int64[1]", np.int64([2**62 + 1])),
        ("uint8[0,3]", np.zeros((0, 3), np.uint8)),
    ],
)
def test_types_scalars_and_empty_arrays_come_back_unchanged(through, declaration, array):
    np.savez("in.npz", x=array)
    np.testing.assert_array_equal(through(declaration, "-i", "in.npz"), array, strict=True)


def test_integers_convert_only_where_they_fit(ingot, through):
    np.save("x.npy", np.int64([5, -3]))
    assert through("int32[2]", "-i", "x.npy").tolist() == [5, -3]
    np.save("x.npy", np.int64([5, 2**40]))
    assert "1099511627776" in ingot.refuses("run", "model.onnx", "-i", "x.npy")


@pytest.fixture
def picture():
    noise = np.random.default_rng(0).integers(0, 256, (12, 17, 4), np.uint8)
    return Image.fromarray(noise).convert("RGB").resize((61, 45), Image.Resampling.BICUBIC)


@pytest.mark.parametrize(
    ("mode", "name"),
    [*((m, "a.png") for m in ("RGB", "RGBA", "L", "LA", "P", "1")), *((m, "A.JPG") for m in ("RGB", "L", "CMYK"))],
)
def test_images_decode_as_in_pillow(through, picture, mode, name):
    picture.convert(mode).save(name)
    expected = np.asarray(Image.open(name).convert("RGB"))[None]
    np.testing.assert_allclose(through("uint8[1,h,w,3]", "-i", name).astype(int), expected, atol=1)


@pytest.mark.parametrize(
    ("flags", "size", "box"),
    [
        ([], (20, 16), (0, 0, 20, 16)),
        (["--resize", 24], (32, 24), (6, 4, 26, 20)),
        (["--resize", "90x100"], (100, 90), (40, 37, 60, 53)),
    ],
)
def test_resize_crop_and_normalisation_match_pillow(through, picture, flags, size, box):
    picture.save("a.png")
    got = through("float[1,3,16,20]", "-i", "a.png", "--mean", "0.1,0.2,0.3", "--std", "0.5", *flags)
    pixels = np.asarray(picture.resize(size, Image.Resampling.BILINEAR).crop(box))
    np.testing.assert_allclose(got[0], ((pixels / 255 - [0.1, 0.2, 0.3]) / 0.5).transpose(2, 0, 1), atol=2.01 / 255)


def test_normalisation_that_cannot_be_meant_is_refused(ingot, write_model, picture):
    picture.save("a.png")
    model = write_model("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }")
    assert "--scale 1" in ingot.refuses("run", model, "-i", "a.png", "--mean", "124,116,104")
    assert "warning" not in ingot("run", model, "-i", "a.png", "--mean", "124,116,104", "--scale", "1").stderr
    model = write_model("g (uint8[1,3,8,8] x) => (uint8[1,3,8,8] y) { y = Identity(x) }")
    assert "plain pixels" in ingot.refuses("run", model, "-i", "a.png", "--scale", "0.5")


def test_several_images_form_a_batch(through):
    Image.new("RGB", (5, 5), (255, 0, 0)).save("red.png")
    Image.new("RGB", (9, 7), (0, 0, 255)).save("blue.png")
    got = through("float[n,3,1,1]", "-i", "red.png", "-i", "blue.png", "--bgr")
    assert got.reshape(2, 3).tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("kind", ["npy", "npz", "png", "jpeg"])
def test_a_file_that_is_cut_short_is_named(ingot, write_model, picture, kind):
    data, array = io.BytesIO(), np.zeros((1, 3, 8, 8), np.float32)
    {"npy": lambda: np.save(data, array), "npz": lambda: np.savez(data, x=array)}.get(
        kind, lambda: picture.save(data, kind)
    )()
    model = write_model("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }")
    for length in (9, 40, len(data.getvalue()) * 3 // 4):
        Path("cut").write_bytes(data.getvalue()[:length])
        assert "'cut'" in ingot.refuses("run", model, "-i", "cut")


def samples_checked(ingot, model, data, *flags):
    ingot("build", model, "-o", "e", "--target", "reference", "--precision", "fp16", "--data", data, *flags)
    report = json.loads(ingot("inspect", "e", "--json").stdout)["precision"]
    assert not report["synthetic"]
    return report["samples"]


@pytest.mark.parametrize(
    ("shape", "batch", "samples"), [((5, 1, 8, 8), 2, 3), ((3, 2, 1, 8, 8), 2, 3), ((1, 8, 8), 4, 1)]
)
def test_data_is_cut_into_batches(ingot, digits_model, shape, batch, samples):
    np.savez("data.npz", image=np.random.default_rng(0).random(shape), label=np.arange(7))
    assert samples_checked(ingot, digits_model, "data.npz", "--shape", f"image={batch}x1x8x8") == samples


def test_data_takes_a_folder_as_it_comes(ingot, digits_model, picture, images):
    Path("data/more").mkdir(parents=True)
    picture.save("data/A.JPEG")
    picture.resize((5, 9)).convert("LA").save("data/more/b.png")
    np.save("data/c.npy", images[:2])
    for stray in (".DS_Store", "._A.JPEG", "notes.txt"):
        Path("data", stray).write_text("not a sample")
    assert samples_checked(ingot, digits_model, "data", "--shape", "image=1x1x8x8") == 4
