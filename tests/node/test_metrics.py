from contextlib import closing
from types import SimpleNamespace

from node.conductor import OVERLOADED
from node.dispatch import Dispatcher
from node.heat import HeatWatch
from node.metrics import NodeMetrics
from node.outbox import Outbox
from protocol.messages import Committed, Post
from tests.protocol.roll.made import segment, sighting, started


def test_a_node_counts_its_cloth_and_keeps_its_labels_through_a_restart(tmp_path):
    NodeMetrics(tmp_path, ["a"]).post.set(Post("loom-pc", "Line 1", 4))
    metrics = NodeMetrics(tmp_path, ["a"])
    with closing(Outbox(tmp_path / "outbox.sqlite", 10**7)) as outbox:
        for record in (
            started(),
            segment(0, 10, sighting(1), sighting(2, counts=False)),
            segment(10, 12, reason="dark"),
            segment(12, 15, reason=OVERLOADED),
        ):
            outbox.write(record, {})
            metrics.count(record)
        outbox.sync()
        outbox.settle(Committed(outbox.next_batch(backlog=False).stream, (1,)))
        pipeline = SimpleNamespace(backlog_share=0.0)
        readings = list(metrics.readings(pipeline, Dispatcher(1), outbox, HeatWatch(tmp_path)))
    values = {each.name: each.value for each in readings}
    assert [values[f"{each}_metres_total"] for each in ("inspected", "uninspected", "shed")] == [10, 5, 3]
    assert (values["sightings_total"], values["outbox_records"]) == (1, 3)
    assert all(each.labels.items() >= {("node", "loom-pc"), ("line_id", "4")} for each in readings)
