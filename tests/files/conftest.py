import pytest

from parley.files import load_options
from parley.protocol.errors import InputError


@pytest.fixture
def save(tmp_path):
    def save(content, name="options.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda *file, **how: list(load_options(save(*file), warn=str, **how).options)


@pytest.fixture
def refusal(read, tmp_path):
    def refusal(*file, kind=InputError, **how):
        with pytest.raises(kind) as caught:
            read(*file, **how)
        assert str(caught.value).startswith(str(tmp_path))
        return str(caught.value).removeprefix(str(tmp_path))

    return refusal
