import errno
import pickle
import resource

import pytest

from emotion.errors import InputError
from emotion.files import write_atomically


def test_a_write_that_runs_out_of_room_names_its_path_and_loses_nothing(tmp_path):
    path = tmp_path / "model"
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(InputError) as caught:
            write_atomically(path, bytes(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    # It may come from a worker process.
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.errno) == (f"{path} cannot be written (File too large).", errno.EFBIG)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
