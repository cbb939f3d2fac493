"""The GPU's benchmark runs through on a CPU, beside an imitation of nvidia-smi."""

import os

import pytest

from benchmarks import gpu


@pytest.mark.slow
def test_it_gives_every_figure(settings, tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '20\\n[N/A]\\n60\\n'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(gpu, "WARM_UP", 2)
    monkeypatch.setattr(gpu, "SECONDS", 0.5)
    monkeypatch.setattr(gpu, "apart", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(gpu, "default_workers", lambda: 1)
    bench = gpu.measure(settings, ["vae"], tmp_path)
    assert [own["captured"] for own in bench["steps"]["vae"].values()] == [False, True]
    table = gpu.summarise(bench)
    assert table.rows[0][3].endswith("×") and table.rows[0][4:] == ["40%", "40%"]
    assert bench["card"]["runs"] == 1 and "busy for 40% of the time" in table.notes[0]
