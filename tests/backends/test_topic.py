from otel_trajeval.backends.kafka.topic import group_offsets


async def test_a_coordinator_that_is_still_loading_is_asked_again():
    class Admin:
        replies = [{}, {}, {"partition": 7}]

        async def list_consumer_group_offsets(self, group, partitions):
            return self.replies.pop(0)

    assert await group_offsets(Admin(), "judges", ["partition"]) == {"partition": 7}
