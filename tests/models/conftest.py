from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")

from .making import QUICK, add_forests, make_encoder  # noqa: E402


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """These networks are too small to gain from more, and threads that wait for each other crawl on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def forest(tmp_path_factory):
    return add_forests(tmp_path_factory.mktemp("forest") / "dataset", {"train": 9, "val": 3, "test": 1})


@pytest.fixture(scope="package")
def encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="package")
def trained(tmp_path_factory, forest, encoder):
    """A finished SCPA-Net run that finds most crowns. Copy it before changing it."""
    from pwd_models.training.train import train

    options = replace(QUICK, text=True, text_encoder=encoder, epochs=45)
    return train(forest, options, tmp_path_factory.mktemp("trained") / "run")
