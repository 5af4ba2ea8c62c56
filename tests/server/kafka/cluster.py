"""librdkafka's built-in cluster, which speaks Kafka's protocol on loopback, and can be told to fail."""

import ctypes
import json

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

# The Python package has loaded the library, but doesn't wrap its mock cluster.
_LIBRARY = ctypes.CDLL(next(m.path for m in psutil.Process().memory_maps() if "librdkafka" in m.path))
_LIBRARY.rd_kafka_new.restype = _LIBRARY.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
_LIBRARY.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p


class Cluster:
    def __init__(self):
        self._owner = ctypes.c_void_p(_LIBRARY.rd_kafka_new(0, None, None, 0))
        self._mock = ctypes.c_void_p(_LIBRARY.rd_kafka_mock_cluster_new(self._owner, 1))
        _LIBRARY.rd_kafka_mock_group_initial_rebalance_delay_ms(self._mock, 0)
        self.address = _LIBRARY.rd_kafka_mock_cluster_bootstraps(self._mock).decode()
        quiet = {"bootstrap.servers": self.address, "log_level": 0}
        self._producer = Producer(quiet)
        self._reader = Consumer(quiet | {"group.id": "swipewatch", "enable.auto.commit": False})

    def send(self, *messages):
        for message in messages:
            value = json.dumps(message) if isinstance(message, dict) else message
            self._producer.produce("in", value, partition=0)
        assert self._producer.flush(30) == 0

    def committed(self):
        return self._reader.committed([TopicPartition("in", 0)], timeout=30)[0].offset

    def decisions(self, count):
        self._reader.assign([TopicPartition("out", partition, 0) for partition in range(4)])
        return [(message.key(), json.loads(message.value())) for message in self._reader.consume(count, 10)]

    def refuse(self, topic, error):
        _LIBRARY.rd_kafka_mock_topic_set_error(self._mock, topic.encode(), error)

    def go_down(self):
        _LIBRARY.rd_kafka_mock_broker_set_down(self._mock, 1)

    def come_back(self):
        _LIBRARY.rd_kafka_mock_broker_set_up(self._mock, 1)

    def close(self):
        self._reader.close()
        del self._producer
        _LIBRARY.rd_kafka_mock_cluster_destroy(self._mock)
        _LIBRARY.rd_kafka_destroy(self._owner)
