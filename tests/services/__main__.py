"""`make services`: a local Kafka and Redis, with the topics of config/scaled.yaml, until Ctrl-C."""

import argparse
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.services import programs, tools, topics


def serve(kafka_port, redis_port):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory() as folder,
        programs.Redis(Path(folder, "redis"), redis_port) as redis,
        programs.Kafka(Path(folder, "kafka"), kafka_port) as kafka,
    ):
        topics.create(kafka, "trajeval.runs", "trajeval.runs.dead", "otlp_spans")
        print(f"Kafka is on {kafka.address} and Redis on {redis.address}. Ctrl-C stops them and deletes their data.")
        sys.stdout.flush()
        signal.pause()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka-port", type=int, default=9092)
    parser.add_argument("--redis-port", type=int, default=6379)
    parser.add_argument("--prepare", action="store_true", help="only fetch Kafka and build the Collector")
    arguments = parser.parse_args()
    try:
        with suppress(KeyboardInterrupt):
            if arguments.prepare:
                print(tools.kafka_class_path(), tools.collector_binary(), sep="\n")
            else:
                serve(arguments.kafka_port, arguments.redis_port)
    except (tools.MissingTool, RuntimeError) as error:
        sys.exit(str(error))
