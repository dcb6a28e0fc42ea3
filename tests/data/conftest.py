import pytest

from gpuclust.options import naming_keys


@pytest.fixture(autouse=True)
def _messages_name_the_commands_keys():
    with naming_keys():
        yield
