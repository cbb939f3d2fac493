import pytest

from disentext.datamodules.vectors import read_vectors
from disentext.errors import DisentextError


def test_vector_files(tmp_path):
    file = tmp_path / "vectors.txt"
    file.write_bytes(b"\xef\xbb\xbf2 2\r\nsoup 1 2\r\ncaf\xc3\xa9 3 4 \r\n")
    assert read_vectors(file, ["café", "tea", "soup"]).tolist() == [[3, 4], [0, 0], [1, 2]]
    file.write_text("soup 1 2\ntea 3\n")
    with pytest.raises(DisentextError, match="line 2: expected a word and then 2 numbers"):
        read_vectors(file, ["tea"])


def test_real_glove_vectors(real_data):
    vectors = read_vectors(real_data / "glove" / "glove.6B.300d.sample.txt", ["the"])
    assert vectors.shape == (1, 300) and vectors[0, 0] == pytest.approx(0.04656)
