"""Archives are read in place, within limits."""

import io
import pickle
import struct
import tarfile
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from image_files import encoded, labelled, noise, read, refusal, write

from featrace.data.images import read_images
from featrace.data.images.trees import limits

MEMBERS = {f"{c}/{i}.png": encoded(noise([i, ord(c)])) for c in "ab" for i in range(2)}
KINDS = ("zip", "tar", "tar.gz")


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                member.type, member.linkname, data = *data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_unpacked_and_images_can_be_read_again(tmp_path, kind):
    clutter = {"__MACOSX/a/._0.png": b"x", "a/.DS_Store": b"x", "b/bad.png": b"<html>"}
    path = pack(tmp_path / f"set.{kind}", MEMBERS | clutter)
    source = read_images(path, size=8, cache=tmp_path / "cache")
    assert source.train.files == tuple(MEMBERS)
    assert [skip.file for skip in source.skipped] == ["b/bad.png"]
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(source.train.reader.read, [3, 0] * 20))
    assert all((image == noise([1, ord("b")])).all() for image in again[::2])
    assert all((image == noise([0, ord("a")])).all() for image in again[1::2])


@pytest.mark.parametrize("kind", KINDS)
def test_members_can_travel_to_a_worker_process(tmp_path, kind):
    reader = read(pack(tmp_path / f"set.{kind}", MEMBERS)).train.reader
    assert (pickle.loads(pickle.dumps(reader)).read(3) == noise([1, ord("b")])).all()


def test_a_folder_or_a_table_within_an_archive(tmp_path):
    members = {f"set/{s}/{name}": data for s in ("train", "val") for name, data in MEMBERS.items()}
    members["set/t.csv"] = b"file,label\nval/a/0.png,x\nval/a/1.png,y\n"
    path = pack(tmp_path / "set.zip", members)
    assert read(path / "set/val").train.files == tuple(MEMBERS)
    assert read(path / "set/t.csv").train.classes == ("x", "y")
    assert "Did you mean 'set/val'" in refusal(path / "set/vall")


def test_archives_for_each_split_beside_a_table(tmp_path):
    for split in ("train", "test"):
        pack(tmp_path / f"{split}.zip", {f"{split}/{i}.png": encoded(noise(i)) for i in (0, 1)})
    write(tmp_path / "labels.csv", "id,breed", "0,pug", "1,collie")
    source = read(tmp_path)
    assert labelled(source.train) == {"train/train/0.png": "pug", "train/train/1.png": "collie"}
    assert source.test is None
    assert read(tmp_path / "labels.csv").train.files == source.train.files


def test_links_within_a_tar(tmp_path):
    links = {
        "b/hard.png": (tarfile.LNKTYPE, "a/0.png"),
        "b/soft.png": (tarfile.SYMTYPE, "../a/0.png"),
        "b/void.png": (tarfile.SYMTYPE, "gone.png"),
    }
    source = read(pack(tmp_path / "set.tar", MEMBERS | links))
    assert (source.train.fingerprints[[4, 5]] == source.train.fingerprints[0]).all()
    assert "link" in source.skipped[0].reason


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["../x.png", "a/../../x.png", "/x.png", "C:\\x.png", "..\\x.png"])
def test_a_path_that_leaves_the_archive(tmp_path, kind, name):
    path = pack(tmp_path / f"set.{kind}", MEMBERS | {name: b"x"})
    assert "leads outside" in refusal(path) and list(tmp_path.iterdir()) == [path]


def test_a_link_that_leaves_the_archive(tmp_path):
    link = {"a/x.png": (tarfile.SYMTYPE, "../../x.png")}
    assert "leads outside" in refusal(pack(tmp_path / "set.tar", MEMBERS | link))


@pytest.mark.parametrize("kind", KINDS)
def test_too_many_members_and_too_much_swelling(tmp_path, monkeypatch, kind):
    path = pack(tmp_path / f"set.{kind}", MEMBERS | {"a/zeros.png": bytes(2**21)})
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_MEMBERS", 4)
        assert "limit of 4 members" in refusal(path)
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED_BYTES", 0)
    if kind == "tar":
        assert len(read(path).train) == 4
    else:
        assert "100 times its own size" in refusal(path)


def test_a_huge_member_is_refused_from_its_header(tmp_path):
    member = tarfile.TarInfo("a/huge.png")
    member.size = 4 * 2**30
    (tmp_path / "set.tar").write_bytes(member.tobuf() + bytes(1024))
    data = bytearray(pack(tmp_path / "set.zip", MEMBERS).read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 3 * 2**30)
    (tmp_path / "set.zip").write_bytes(data)
    tracemalloc.start()
    messages = [refusal(tmp_path / name) for name in ("set.tar", "set.zip")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all("512 MiB" in message for message in messages) and peak < 2**23


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_that_is_cut_short(tmp_path, kind):
    path = pack(tmp_path / f"set.{kind}", MEMBERS)
    path.write_bytes(path.read_bytes()[:2500])
    assert "cut short" in refusal(path)


@pytest.mark.parametrize("damage", ["flipped", "zeroed", "cut"])
def test_a_tar_that_ends_at_a_header_is_refused(tmp_path, damage):
    path = pack(tmp_path / "set.tar", MEMBERS)
    with tarfile.open(path) as archive:
        at = archive.getmembers()[3].offset
    data = path.read_bytes()
    rest = {"flipped": b"#" + data[at + 1 :], "zeroed": bytes(512) + data[at + 512 :], "cut": b""}
    path.write_bytes(data[:at] + rest[damage])
    assert "damaged or cut short" in refusal(path)


def test_a_name_of_any_length_is_not_read(tmp_path):
    record = tarfile.TarInfo("././@LongLink")
    record.type, record.size = tarfile.GNUTYPE_LONGNAME, 2**30
    (tmp_path / "set.tar").write_bytes(record.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    assert "past the limit of 1 MiB" in refusal(tmp_path / "set.tar")


def test_damaged_members_of_a_zip_are_counted_first(tmp_path):
    path = pack(tmp_path / "set.zip", {f"train/{name}": data for name, data in MEMBERS.items()})
    data = bytearray(path.read_bytes())
    data[200] ^= 0xFF
    path.write_bytes(data)
    source = read(path)
    assert len(source.train) == 3 and "damaged: 1 image" in source.notes[0]


def test_a_webdataset_key_ends_at_the_first_dot(tmp_path):
    members = {f"{i}.input.png": encoded(noise(i)) for i in range(4)}
    members |= {f"{i}.cls": b"%d" % (i % 2) for i in range(4)}
    assert read(pack(tmp_path / "00.tar", members)).train.labels.tolist() == [0, 1, 0, 1]
    members |= {f"{i}.output.png": encoded(noise(9 + i)) for i in range(4)}
    path = pack(tmp_path / "00.tar", members)
    assert "--exclude '*.output.png'" in refusal(path)
    assert len(read(path, exclude=["*.output.png"]).train) == 4
