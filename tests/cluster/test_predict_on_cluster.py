"""`predict` on a real local cluster, with a small network of random weights."""

import os
import sys

import pytest

from pwd_data.sampling import paint_forest, write_photo, write_scene

from ..trees.making import make_run

OUTPUTS = ("trees.csv", "trees.html")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    write_scene(folder / "scene.tif", paint_forest(200, 1400, 1))
    for number in range(3):
        write_photo(folder / f"照片 {number}.jpg", paint_forest(200, 140, number))
    return folder, make_run(tmp_path_factory.mktemp("run")).folder


def test_a_cluster_gives_the_list_that_threads_give_also_when_a_worker_is_killed(
    pwd_models, here, survey, cluster, dask_client, killing_a_worker
):
    def predict(folder, *options):
        outputs = [word for name in OUTPUTS for word in ("-o", f"{folder}/{name}")]
        scenes, run = map(os.path.relpath, survey)  # the workers have another working folder
        assert (
            pwd_models("predict", scenes, *outputs, "--run", run, "--runtime", "openvino", "--json", *options).json[
                "trees"
            ]
            > 20
        )
        return {file.name: file.read_bytes() for file in (here / folder).iterdir()}

    def runtimes():
        return [id(each) for each in sys.modules["pwd_models.tile_detector"]._loaded.values()]

    expected = predict("threads")
    assert predict("cluster", "--cluster", cluster) == expected
    loaded = dask_client.run(runtimes)
    assert [len(each) for each in loaded.values()] == [1, 1]
    with killing_a_worker():
        assert predict("killed", "--cluster", cluster) == expected
    (survivor,) = loaded.keys() & dask_client.nthreads().keys()
    assert dask_client.run(runtimes, workers=[survivor])[survivor] == loaded[survivor]
