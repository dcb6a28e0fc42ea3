"""What the tests ask of a cluster."""

import gc
import time


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def holds_nothing(client):
    def count(dask_worker):
        kinds = [type(each).__name__ for each in gc.get_objects()]
        return len(dask_worker.data) + sum(map(kinds.count, ["_Replica", "_Holder", "Chunk"]))

    return not any([*client.run(count).values(), *client.processing().values()])
