import copy
import pickle

import pytest
import tblib.pickling_support

from h5loupe import errors

CLASSES = [each for each in vars(errors).values() if isinstance(each, type)]


@pytest.mark.parametrize("kind", CLASSES)
def test_an_error_crosses_processes_as_it_is(kind):
    error = kind("It 'failed'.")
    error.folder = "/data"
    tblib.pickling_support.install(error)  # as dask does
    for twin in (pickle.loads(pickle.dumps(error)), copy.copy(error)):
        assert (type(twin), str(twin), twin.folder) == (kind, "It 'failed'.", "/data")
