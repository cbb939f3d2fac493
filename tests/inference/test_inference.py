import io
import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import disentext
from disentext import DisentextError
from disentext.inference.reading import CHUNK

BAD, RUDE = "The pizza at this cafe was awful.", "Our waiter was very rude on Monday."


def test_a_run_in_format_1_still_gives_its_outputs(model, run):
    stored = json.loads((run.parent / "run-v1-outputs.json").read_text())
    assert model.transfer(stored["sources"], to="positive") == stored["rewrites"]
    np.testing.assert_allclose(model.encode(stored["sources"]).style, stored["style"], atol=1e-4)


def test_a_moved_run_needs_no_corpus_and_no_cache(model, run, tmp_path, monkeypatch):
    for name in "DISENTEXT_CACHE", "DISENTEXT_DATA":
        monkeypatch.setenv(name, str(tmp_path / "gone"))
    moved = disentext.load(shutil.copytree(run, tmp_path / "moved"))
    assert moved.transfer(BAD, to="positive") == model.transfer(BAD, to="positive")
    assert not (tmp_path / "gone").exists()


def test_weights_saved_on_a_gpu_load_on_a_cpu(model, run, tmp_path, monkeypatch):
    file = shutil.copytree(run, tmp_path / "run") / "model.pt"
    weights = torch.load(file, weights_only=True)
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    torch.save(weights, file)
    assert b"cuda:0" in file.read_bytes()
    assert disentext.load(file.parent).transfer(BAD, "positive") == model.transfer(BAD, "positive")


def test_a_pickle_is_never_run_and_a_newer_format_is_refused(run, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder = shutil.copytree(run, tmp_path / "run")
    torch.save(Payload(), folder / "model.pt")
    with pytest.raises(DisentextError, match="more than tensors"):
        disentext.load(folder)
    assert not (tmp_path / "ran").exists()
    (folder / "run.json").write_text('{"format": 99}')
    with pytest.raises(DisentextError, match="upgrade"):
        disentext.load(folder)


def test_a_string_a_list_and_an_endless_iterator(model):
    one, other = model.transfer(BAD, to="positive"), model.transfer(RUDE, to="Positive")
    assert one != BAD and one[0].isupper() and not one.endswith(" .")
    assert model.transfer([BAD, " ", f"{RUDE} {BAD}"], to="positive") == [
        one,
        " ",
        f"{other} {one}",
    ]
    assert model.transfer([], to="positive") == []
    read = itertools.count()
    stream = model.transfer((BAD for _ in read), to="positive")
    assert next(stream) == one and next(read) == CHUNK


def test_a_line_without_words_is_left_alone(model):
    lines = ["😀😀😀", "---", "12345"]
    assert model.transfer(lines, to="positive") == lines
    assert model.transfer(lines, to="positive", tokenized=True) == lines
    assert not model.encode(lines).content.any()


def test_a_sentence_already_in_the_target_style_is_not_pushed_past_it(model):
    good = "The pizza at this cafe was great."
    assert model.transfer(good, "positive", strength=40) == model.transfer(
        good, "positive", strength=1
    )
    assert model.transfer(BAD, "positive", strength=40) != model.transfer(
        BAD, "positive", strength=1
    )


def test_strength_zero_ignores_the_target_and_an_example_sets_it(model):
    assert model.transfer(BAD, "positive", strength=0) == model.transfer(
        BAD, "negative", strength=0
    )
    assert model.transfer(RUDE, like=BAD) != model.transfer(
        RUDE, like="We had great tea for lunch."
    )


def test_interpolation_ends_at_the_two_reconstructions(model):
    path = model.interpolate(BAD, RUDE, 4, tokenized=False)
    ends = model.transfer([BAD, RUDE], "positive", strength=0)
    assert len(path) == 4 and [path[0], path[-1]] == ends
    assert model.interpolate(BAD, RUDE, 2, code="style")[-1] == model.transfer(
        BAD, like=RUDE, strength=1
    )


def test_decode_is_the_inverse_of_encode_and_takes_a_styles_mean(model):
    style, content = model.encode([BAD, RUDE])
    again = model.transfer([BAD, RUDE], "positive", strength=0)
    assert model.decode(style, content) == again and model.decode(style[0], content[0]) == again[0]
    assert list(model.style_codes) == ["negative", "positive"]
    turned = model.decode(model.style_codes["positive"], content.tolist())
    assert again != turned == model.transfer([BAD, RUDE], "positive", strength=1)
    assert model.decode(style[:0], content[:0]) == []
    assert model.decode(style[0], content[0], tokenized=True, decoding="beam").endswith(" .")


def test_decode_refuses_codes_that_do_not_fit(model):
    style, content = model.encode([BAD, RUDE])
    for codes in (content, style), (style[[0] * 3], content), (style * np.nan, content), ("a", 1):
        with pytest.raises(DisentextError, match=f"style code of {style.shape[1]} finite numbers"):
            model.decode(*codes)


@pytest.mark.parametrize("method", ["idel-plus", "idel-pretrained", "prompt"])
def test_a_method_without_one_content_vector_cannot_decode(method, build):
    model = build(method, **{"loss.served": True} if method == "prompt" else {}).as_model()
    with pytest.raises(DisentextError, match=f"{method} does not write from one content vector"):
        model.decode(*model.encode(BAD))


def test_a_seed_repeats_generation_and_spares_the_callers_generator(model):
    state = torch.get_rng_state()
    first = model.generate("positive", 5, seed=1)
    assert first == model.generate("positive", 5, seed=1) != model.generate("positive", 5, seed=2)
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("text", [f"{BAD}\r{RUDE}\nXyzzy.\n", f"{BAD}\rXyzzy.\r"])
def test_lines_are_counted_as_the_file_ends_them(text, cli, run, tmp_path):
    (path := tmp_path / "in.txt").write_bytes(text.encode())
    _, out, err = cli("transfer", run, "--to", "positive", "--json", "--input", path)
    assert out.count("\n") == 2 and err.splitlines()[-1] == "1 of 2 line(s) failed: 2"


def test_the_command_takes_text_a_file_and_standard_input(cli, run, model, tmp_path, monkeypatch):
    expected = "".join(f"{line}\n" for line in model.transfer([BAD, "", RUDE], to="positive"))
    assert cli("transfer", run, "--to", "positive", BAD, "", RUDE) == (0, expected, "")
    assert cli("transfer", run, BAD, "--to", "positive", "", RUDE)[1] == expected
    (tmp_path / "in.txt").write_bytes(f"{BAD}\r\n\r\n{RUDE}".encode("utf-16"))
    assert cli("transfer", run, "--to", "positive", "--input", tmp_path / "in.txt")[
        1
    ] == expected.replace("\n", "\r\n", 2)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{BAD}\n\n{RUDE}\n".encode())))
    assert cli("transfer", run, "--to", "positive")[1] == expected
    assert len(cli("generate", run, "--style", "negative", "-n", 3)[1].splitlines()) == 3


def test_unknown_words_and_long_sentences_are_reported(cli, run):
    _, out, err = cli("transfer", run, "--to", "positive", "The zyzzyva was bad.", "very " * 30)
    assert "zyzzyva" in err and "first on line 2" in err and "<unk>" not in out


@pytest.mark.parametrize(
    ("words", "remark"),
    [
        (["--to", "positive", "--temperature", "5"], "without --decoding sample"),
        (["--to", "positive", "--beam-size", "2"], "without --decoding beam"),
        (["--like", "12345"], "no word that the model knows"),
    ],
)
def test_an_option_that_can_do_nothing_gets_a_remark(cli, run, words, remark):
    status, out, err = cli("transfer", run, *words, BAD)
    assert not status and out and remark in err


def test_lines_and_fields_are_rewritten_alone(model):
    one, other = model.transfer([BAD, RUDE], to="positive")
    assert (
        model.transfer(f" {BAD}\n\nid42\t{RUDE}\r\n", "positive") == f" {one}\n\nid42\t{other}\r\n"
    )


def test_encode_writes_a_row_a_line(cli, run, model, tmp_path, monkeypatch):
    monkeypatch.setattr("disentext.inference.reading.CHUNK", 2)
    (tmp_path / "in.txt").write_text(f"{BAD}\n\n{RUDE}\n")
    assert cli("encode", run, "--input", tmp_path / "in.txt", "--out", tmp_path / "c.npz")[0] == 0
    with np.load(tmp_path / "c.npz") as arrays:
        for name, code in model.encode(RUDE)._asdict().items():
            assert len(arrays[name]) == 3 and not arrays[name][1].any()
            np.testing.assert_allclose(arrays[name][2], code, atol=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--to", "postive", BAD], "choose from: negative, positive"),
        ([BAD], "name a target style"),
        (["--to", "positive", "--like", BAD, BAD], "not both"),
        (["--to", "positive", "--strength", "nan", BAD], "finite"),
        (["--to", "positive", "--input", "missing.txt"], "cannot read missing.txt"),
        (["--to", "positive", "--beam", "0", BAD], "at least 1"),
        (["--to", "positive", "--beam-size", "50000", BAD], "at most 1,000"),
        (["--to", "positive", "--strength", "1e39", BAD], "finite"),
        (["--to", "positive", "--loud", BAD], "unrecognized arguments: --loud"),
        (["--to", "positive", "soup " * 1001], "the limit is 1,000"),
    ],
)
def test_a_mistake_gets_one_line(words, message, cli, run):
    status, out, err = cli("transfer", run, *words)
    assert status and not out and message in err and err.count("\n") == 1


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "disentext", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "transfer" in result.stdout and " argparse\n" in result.stderr
    assert " torch\n" not in result.stderr
