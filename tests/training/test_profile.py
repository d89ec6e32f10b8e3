import functools

from tensorflow.tsl.profiler.protobuf import xplane_pb2

from tests.training import test_loop
from tests.training.test_loop import phase


def test_each_profiled_step_has_its_marker(tmp_path, monkeypatch):
    monkeypatch.setattr(test_loop, "Loop", functools.partial(test_loop.Loop, profile=True))
    phases = [phase("short", 7, eval_every=6, pretraining=True), phase("long", 12, eval_every=12)]
    test_loop.train_bowl(tmp_path, phases, range(1, 9))
    steps = []
    for path in tmp_path.rglob("*.xplane.pb"):
        for plane in xplane_pb2.XSpace.FromString(path.read_bytes()).planes:
            stats = (s for line in plane.lines for event in line.events for s in event.stats)
            names = plane.stat_metadata
            steps += [s.int64_value for s in stats if names[s.metadata_id].name == "step_num"]
    assert sorted(steps) == [6, 7, 13, 14, 15, 16, 17]
