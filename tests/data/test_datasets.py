import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from ebrw import datasets
from ebrw.datasets import CorruptDataError, DataNotFoundError, devraj, donkin, source

HEADER = '"" "" "Blk" "Trl" "SetSize" "Lag" "keyIdx" "CorrResp" "ACC" "RT" "use"\n'
SYNTHETIC = {
    "donkin_nosofsky2012": {
        "inner/one.txt": HEADER + "1 90 1 1 4 1 1 1 1 0.25 TRUE\n1 80 1 1 2 3 1 0 0 0.75 FALSE\n",
        "two.txt": HEADER + "5 1 1 1 3 3 1 1 1 0.5 1\n",
    },
    "devraj2021": {
        "data/experiment1_data.csv": "2,1,1,2\n",
        "stimuli/stim_list_2.csv": "0\n7\n13\n",
    },
}


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Every test here has an empty cache, and a loopback server in place of the real host."""
    requested = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requested.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(source, "HOST", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("EBRW_CACHE", str(tmp_path / "cache"))
        yield requested
        httpd.shutdown()


def served(tmp_path, origin):
    return tmp_path / "served" / origin.repository / origin.commit


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """Serve synthetic files as both sets, and return the folder of the recognition set."""
    monkeypatch.setattr(source, "CHECKSUMS", tmp_path)
    for origin in (devraj.SOURCE, donkin.SOURCE):
        lines = []
        for file, text in SYNTHETIC[origin.name].items():
            path = served(tmp_path, origin) / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            lines.append(f"{hashlib.sha256(text.encode()).hexdigest()}  {file}\n")
        (tmp_path / f"{origin.name}.sha256").write_text("".join(lines))
    return served(tmp_path, donkin.SOURCE)


@pytest.mark.parametrize(("origin", "tidy"), [(devraj.SOURCE, "exp1_trials.csv.gz"), (donkin.SOURCE, "trials.csv")])
def test_the_published_files_give_the_tidy_table(human_data, tmp_path, origin, tidy):
    load, expected = getattr(datasets, origin.name), pd.read_csv(human_data / origin.name / tidy)
    pd.testing.assert_frame_equal(load(human_data), expected, check_exact=True)
    shutil.copytree(human_data / origin.name / "original", served(tmp_path, origin))
    pd.testing.assert_frame_equal(load(download=True), expected, check_exact=True)


def test_stimuli_equal_the_published_ones(human_data):
    expected = pd.read_csv(human_data / "devraj2021" / "stimuli.csv")
    pd.testing.assert_frame_equal(datasets.devraj2021_stimuli(), expected)


def test_category_trials_are_scored(remote):
    trials = datasets.devraj2021(download=True)
    assert trials.category.tolist() == [1, 2, 2]
    assert trials.correct.tolist() == [1, 0, 1]
    assert set(trials.condition) == {"control"}


def test_a_download_is_tidied_and_cached(remote, server):
    trials = datasets.donkin_nosofsky2012(download=True)
    np.testing.assert_array_equal(trials.lag, [4, np.nan, 1])
    assert trials.session.tolist() == [1, 2, 1]
    assert trials.use.tolist() == [1, 0, 1]
    assert trials.rate.tolist() == ["fast", "fast", "slow"]
    for download in (False, True):
        pd.testing.assert_frame_equal(datasets.donkin_nosofsky2012(download=download), trials)
    assert len(server) == 2


@pytest.mark.parametrize("load", [datasets.devraj2021, datasets.donkin_nosofsky2012])
def test_nothing_is_fetched_unasked(load, server, tmp_path):
    for folder in (None, tmp_path):
        with pytest.raises(DataNotFoundError, match=r"download=True.*clone"):
            load(folder)
    with pytest.raises(ValueError, match="does not exist"):
        load(tmp_path / "mistyped", download=True)
    assert not server
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "place", ["", "original", "donkin_nosofsky2012", "donkin_nosofsky2012/original", "BenchmarksWM"]
)
def test_each_local_layout_is_found_without_the_network(remote, server, tmp_path, place):
    shutil.copytree(remote, tmp_path / "mine" / place)
    assert len(datasets.donkin_nosofsky2012(tmp_path / "mine", download=True)) == 3
    assert not server


def test_a_damaged_local_copy_is_named_and_left_alone(remote):
    (remote / "two.txt").write_text("edited")
    with pytest.raises(CorruptDataError, match=r"two\.txt is corrupt"):
        datasets.donkin_nosofsky2012(remote, download=True)
    assert (remote / "two.txt").read_text() == "edited"
    (remote / "two.txt").unlink()
    with pytest.raises(CorruptDataError, match=r"two\.txt is missing"):
        datasets.donkin_nosofsky2012(remote)


def test_a_damaged_cache_is_repaired_only_on_request(remote, tmp_path):
    datasets.donkin_nosofsky2012(download=True)
    (tmp_path / "cache/donkin_nosofsky2012/two.txt").write_text("edited")
    with pytest.raises(CorruptDataError, match="download=True"):
        datasets.donkin_nosofsky2012()
    assert len(datasets.donkin_nosofsky2012(download=True)) == 3


def test_a_bad_download_is_not_kept(remote, tmp_path):
    (remote / "two.txt").write_text("edited")
    with pytest.raises(CorruptDataError, match="wrong checksum"):
        datasets.donkin_nosofsky2012(download=True)
    (remote / "two.txt").unlink()
    with pytest.raises(OSError, match=r"could not download .*two\.txt.*404"):
        datasets.donkin_nosofsky2012(download=True)
    assert [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()] == ["one.txt"]
    with pytest.raises(DataNotFoundError):
        datasets.donkin_nosofsky2012()
