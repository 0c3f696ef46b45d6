from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.app.batch import BatchRequest
from viewpcgc.app.batch.discovery import Source, discover_sources
from viewpcgc.app.batch.naming import name_jobs

stems = st.sampled_from(["a", "A", "a_ply", "a_alpha2", "a_ply_2", "a.b", "sub/a", "é", "e\u0301"])
names = st.builds(str.__add__, stems, st.sampled_from([".ply", ".PLY", ".las", ".vpc"]))


@given(
    names=st.lists(names, min_size=1, max_size=12),
    alphas=st.lists(st.sampled_from([2, 2.0, 2.0000001, 10]), max_size=3),
    output=st.sampled_from(["in", "out"]),
)
def test_no_output_is_shared_or_lands_on_an_input(names, alphas, output):
    sources = [Source(Path("in", name), Path(name)) for name in names]
    request = BatchRequest((Path("in"),), Path(output), alphas=tuple(alphas), outputs=("vpc", "ply"))
    jobs = name_jobs(sources, request)
    paths = [f"{output}/{name}".casefold() for job in jobs for name in job.outputs.values()]
    assert len(set(paths)) == len(paths)
    assert not set(paths) & {f"in/{name}".casefold() for name in names}
    assert len(jobs) == sum(1 if source.is_coded else max(1, len(set(alphas))) for source in sources)


def test_names_are_plain_unless_contested():
    sources = [Source(Path(name), Path(name)) for name in ("a.las", "a.ply", "sub/b.copc.laz")]
    jobs = name_jobs(sources, BatchRequest((), Path("out")))
    assert [job.outputs["vpc"] for job in jobs] == ["a_las.vpc", "a_ply.vpc", "sub/b.copc.vpc"]


def test_folders_give_clouds_and_name_the_rest(tmp_path):
    contents = {
        "a.PLY": "",
        "points.txt": "title\n1,5;2;-3e2\n",
        "table.csv": "id,x,y,z\np1,1.5,2,3\n",
        "notes.txt": "scanned on 3 May 2021, 14 stations\n",
        "photo.jpg": "",
        "._a.ply": "",
        "out/old.ply": "",
    }
    (tmp_path / "out").mkdir()
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "circle").symlink_to(tmp_path)
    sources, ignored = discover_sources([tmp_path], tmp_path / "out")
    assert [source.path.name for source in sources] == ["a.PLY", "points.txt", "table.csv"]
    assert [path.name for path in ignored] == ["notes.txt", "photo.jpg"]


def test_several_folders_keep_their_names_and_a_file_counts_once(tmp_path):
    for folder in ("left", "right"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.ply").touch()
    sources, _ = discover_sources([tmp_path / "left", tmp_path / "right", tmp_path / "left" / "a.ply"])
    assert [source.relative.as_posix() for source in sources] == ["left/a.ply", "right/a.ply"]
