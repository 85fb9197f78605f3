"""Offset tracking beside a plain model of a topic, over random reads, closes, commits and changes of owner."""

import random

import pytest

from otel_trajeval.service.kafka.offsets import Offsets

PARTITIONS = range(3)


def random_topic(generator):
    """For each partition, its records by offset. Some offsets hold none, and a record holds any number of traces."""
    return {
        partition: {
            offset: [bytes([partition, generator.randrange(8)]) for _ in range(generator.randrange(4))]
            for offset in sorted(generator.sample(range(5, 60), 30))
        }
        for partition in PARTITIONS
    }


class Owner:
    """One assignment. `unchecked` has the records that hold spans of each open trace."""

    def __init__(self, topic, committed, ends):
        self.topic, self.offsets, self.unchecked = topic, Offsets(ends), {}
        self.unread = {each: [at for at in topic[each] if at >= committed[each]] for each in PARTITIONS}
        self.position = {}

    def read(self, partition, *, is_admitted):
        offset = self.unread[partition][0]
        is_replay = self.offsets.begin(partition, offset)
        self.position.setdefault(partition, offset)
        if is_admitted:
            self.offsets.admitted(partition, offset, self.topic[partition][offset])
            self.position[partition] = self.unread[partition].pop(0) + 1
            for trace in self.topic[partition][offset]:
                self.unchecked.setdefault(trace, []).append(offset)
        return offset, is_replay

    def oldest_unchecked(self, partition):
        waiting = [offsets[0] for trace, offsets in self.unchecked.items() if trace[0] == partition]
        return min(waiting, default=self.position[partition])


@pytest.mark.parametrize("seed", range(40))
def test_a_commit_never_passes_an_unchecked_span_and_reaches_the_end(seed):
    generator = random.Random(seed)
    topic = random_topic(generator)
    committed, seen = dict.fromkeys(PARTITIONS, 0), dict.fromkeys(PARTITIONS, 0)
    owner, reopened, closed = Owner(topic, committed, dict(seen)), set(), set()
    ends = dict(seen)

    def commit():
        assert owner.offsets.prune(lambda traces: owner.unchecked.keys() & set(traces)) == owner.unchecked.keys()
        closed.clear()
        reopened.intersection_update(owner.unchecked)
        for partition, offset in owner.offsets.committable().items():
            assert committed[partition] <= offset <= owner.oldest_unchecked(partition)
            # A trace that closed and reopened between two commits holds its partition at its first record.
            assert offset == owner.oldest_unchecked(partition) or any(trace[0] == partition for trace in reopened)
            committed[partition] = offset

    while readable := [partition for partition in PARTITIONS if owner.unread[partition]]:
        [action] = generator.choices(["read", "refuse", "close", "commit", "move"], [50, 5, 25, 15, 2])
        if action in ("read", "refuse"):
            partition = generator.choice(readable)
            offset, is_replay = owner.read(partition, is_admitted=action == "read")
            assert is_replay == (partition not in ends or offset < ends[partition])
            seen[partition] = max(seen[partition], offset + 1)
            reopened |= closed & owner.unchecked.keys()
        elif action == "close" and owner.unchecked:
            closed.add(trace := generator.choice(sorted(owner.unchecked)))
            del owner.unchecked[trace]
        elif action == "commit":
            commit()
        elif action == "move":
            ends = dict(seen) if generator.random() < 0.7 else {}  # the broker may not have said yet
            owner, reopened, closed = Owner(topic, committed, ends), set(), set()

    owner.unchecked.clear()
    commit()
    assert committed == {partition: max(topic[partition]) + 1 for partition in PARTITIONS}
