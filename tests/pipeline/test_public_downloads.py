"""The presets' own entries, with their hosts replaced by a server on loopback."""

import hashlib
import io
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from made_corpora import bare_workspace, cells, noise, read
from ruamel.yaml import YAML

from affetto.data.origins import NO_USER
from affetto.errors import UserError
from affetto.pipeline.download import download_corpus
from affetto.pipeline.params import read_params
from affetto.pipeline.presets import PUBLIC

USER = "a" * 56
CREMA = [f"AudioWAV/{actor}_IEO_ANG_LO.wav" for actor in range(1001, 1021)]
# For each corpus, in its authors' layout: the clips that count, and the other files.
LAYOUTS = {
    "crema-d": (CREMA, {"VideoDemographics.csv": "ActorID,Sex\n1001,Male"}),
    "nemo": (
        ["samples/EB0_fear_1.wav"],
        {"data.tsv": "file_id\temotion\tspeaker_id\nEB0_fear_1.wav\tfear\t  EB0"},
    ),
    "banglaser": (["BanglaSER/Actor 30/03-01-01-01-03-01-30.wav"], {}),
    "emodb": (["wav/16b10Ab.wav", "wav/03a01Fa.wav"], {"silb/16b10Ab.silb": "x"}),
    "emospeech": ([f"Misc/go-safe-calm-1-{USER}.wav"], {f"Misc/go-safe-calm-2-{NO_USER}.wav": "x"}),
    "emotiontts": (["Dataset/Emotional/neo/wav/neo00200.wav"], {"Dataset/Main/lmy00001.wav": "x"}),
    "speechocean762": (
        ["WAVE/SPEAKER0001/000010011.WAV"],
        {"train/wav.scp": "000010011 x", "WAVE/SPEAKER9600/096000023.WAV": "x"},
    ),
}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def sound(path):
    return noise(path.rpartition("/")[2], 5)


def pointer(content):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256(content)}\nsize 1\n"


def files_of(name, content=sound):
    clips, others = LAYOUTS[name]
    return {clip: content(clip) for clip in clips} | others


def zip_of(files, top="repository-0123abc/"):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(top + path, content)
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.asked.append((self.path, offset))
        if (content := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(len(content) - offset))
        self.end_headers()
        if self.path in self.server.then:  # the line breaks, and the file is another afterwards
            self.server.files[self.path], content = self.server.then.pop(self.path), content[:70000]
        self.wfile.write(content[offset:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("CORPORA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 32)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.then = {}, [], {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def workspace_for(root, server, name, **changes):
    preset, host = YAML(typ="safe").load(PUBLIC[name]), f"http://127.0.0.1:{server.server_port}"
    clips = sorted((path.rpartition("/")[2], path) for path in LAYOUTS[name][0])
    listing = "".join(f"{sha256(sound(path))}  {file}\n" for file, path in clips)
    entry = preset["downloads"][name]
    entry |= {"url": f"{host}/zip", "clips": len(clips), "sha256": sha256(listing.encode())}
    entry |= {"lfs": [f"{host}/media", f"{host}/mirror"]} if "lfs" in entry else {}
    entry |= changes
    server.files["/zip"] = zip_of(files_of(name))
    return bare_workspace(root, **preset)


def held(workspace, name):
    files = (file for file in workspace.raw(name).rglob("*") if file.is_file())
    return {str(file.relative_to(workspace.raw(name))): file.read_bytes() for file in files}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_download_and_a_local_copy_give_the_same_readable_corpus(
    tmp_path, server, monkeypatch, name
):
    first, second = (workspace_for(tmp_path / own, server, name) for own in ("one", "two"))
    download_corpus(first, name)
    zipfile.ZipFile(io.BytesIO(server.files["/zip"])).extractall(tmp_path / name)
    monkeypatch.setenv("CORPORA", str(tmp_path))
    download_corpus(second, name)
    assert server.asked == [("/zip", 0)]
    assert held(first, name) == held(second, name)
    assert not [content for content in held(first, name).values() if content == b"x"]
    assert all(file.stat().st_nlink == 1 for file in (tmp_path / name).rglob("*.wav"))
    settings = read_params(first).corpora[name].model_dump(exclude_defaults=True)
    reading = read(first.raw(name), **settings)
    assert len(reading.manifest) == len(LAYOUTS[name][0])
    assert reading.origin.credit.lower().startswith(name)


def test_a_broken_zip_goes_on_and_one_that_was_built_anew_starts_again(tmp_path, server):
    for top, offsets in [("repository-0123abc/", [0, 65536]), ("other/", [0, 65536, 0])]:
        workspace, server.asked = workspace_for(tmp_path / top, server, "emodb", exact=True), []
        server.then["/zip"] = zip_of(files_of("emodb"), top)
        download_corpus(workspace, "emodb")
        assert [offset for _, offset in server.asked] == offsets
        assert not list(workspace.state.rglob("*.zip"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "could not be downloaded: the server answered 404"),
        (b'{"error": 1}', "no whole zip archive"),
        (zip_of({"README.md": "x"}), "has 0 of the 1 clips"),
        (zip_of(files_of("nemo", lambda _: noise("other"))), "gave other clips"),
        (zip_of(files_of("nemo", lambda _: "x")), "EB0_fear_1.wav"),
        (zip_of({"EB0_fear_1.wav": noise("a")}), "lacks data.tsv"),
    ],
    ids=["absent", "notice", "empty", "other", "unreadable", "no table"],
)
def test_a_source_that_fails_is_named_with_the_way_out(tmp_path, server, content, cause):
    workspace, server.files["/zip"] = workspace_for(tmp_path, server, "nemo"), content
    with pytest.raises(
        UserError, match=rf"(?s)127\S+/zip.*{cause}.*CORPORA=FOLDER, as FOLDER/nemo"
    ):
        download_corpus(workspace, "nemo")
    assert not list(workspace.data.glob("raw/*"))


def test_a_digest_of_a_copy_does_not_refuse_the_authors_files(tmp_path, server, capsys):
    workspace = workspace_for(tmp_path, server, "emodb", sha256="a" * 64)
    download_corpus(workspace, "emodb")
    assert len(held(workspace, "emodb")) == 2
    assert "scores may differ" in capsys.readouterr().out


def with_pointers(root, server):
    workspace = workspace_for(root, server, "crema-d")
    others = {"VideoFlash/1001_IEO_ANG_LO.flv", "AudioMP3/1001_IEO_ANG_LO.mp3"}
    files = files_of("crema-d", lambda path: pointer(sound(path)))
    server.files["/zip"] = zip_of(files | dict.fromkeys(others, pointer(b"large")))
    return workspace


def test_files_in_lfs_come_one_by_one_and_none_comes_twice(tmp_path, server, capsys):
    workspace = with_pointers(tmp_path, server)
    server.files |= {f"/media/{path}": sound(path) for path in CREMA[:-1]}
    with pytest.raises(UserError, match=r"/media/\S+1020.* 404.*/mirror/\S+1020.*CORPORA="):
        download_corpus(workspace, "crema-d")
    assert "fill in a form" in capsys.readouterr().out
    server.files, server.asked = {f"/media/{CREMA[-1]}": sound(CREMA[-1])}, []
    download_corpus(workspace, "crema-d")
    assert server.asked == [(f"/media/{CREMA[-1]}", 0)]
    assert cells(read(workspace.raw("crema-d"), "crema-d").manifest, "gender")[0] == "male"
    assert not list(workspace.state.glob("downloads/*.lfs"))


def test_the_mirror_takes_over_from_a_host_that_gives_other_files(tmp_path, server):
    workspace = with_pointers(tmp_path, server)
    server.files |= {f"/media/{path}": noise("other") for path in CREMA}
    server.files |= {f"/mirror/{path}": sound(path) for path in CREMA}
    download_corpus(workspace, "crema-d")
    assert held(workspace, "crema-d")["1020_IEO_ANG_LO.wav"] == sound(CREMA[-1])
    assert sum(path.startswith("/media") for path, _ in server.asked) < len(CREMA)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({CREMA[0]: sound(CREMA[0])}, "has 1 of the 20 clips"),
        ({CREMA[0]: pointer(b"large")}, "git lfs pull"),
    ],
    ids=["part", "pointers"],
)
def test_a_local_copy_must_be_whole(tmp_path, server, monkeypatch, files, cause):
    workspace = workspace_for(tmp_path, server, "crema-d")
    (tmp_path / "crema-d.zip").write_bytes(zip_of(files))
    monkeypatch.setenv("CORPORA", ".")
    with pytest.raises(UserError, match=f"(?s){cause}.*affetto add crema-d PATH"):
        download_corpus(workspace, "crema-d")
    monkeypatch.setenv("CORPORA", "mistyped")
    with pytest.raises(UserError, match="CORPORA=mistyped: there is no such folder"):
        download_corpus(workspace, "crema-d")
    assert not server.asked


def test_every_preset_is_valid_and_pins_its_repository(tmp_path):
    for name, path in PUBLIC.items():
        download = read_params(bare_workspace(tmp_path, **YAML().load(path))).downloads[name]
        assert "github" not in download.url or re.search("/[0-9a-f]{40}$", download.url)


def test_an_entry_with_nothing_to_check_it_by_is_refused(tmp_path):
    workspace = bare_workspace(tmp_path, downloads={"own": {"url": "http://127.0.0.1/own.zip"}})
    with pytest.raises(UserError, match="give the archive's `md5`"):
        read_params(workspace).downloads["own"]
