"""Prints the conflicts that are open, then each as it begins and ends: python subscriber.py [HOST:PORT] [TOPIC]"""

import json
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, TopicPartition

servers = sys.argv[1] if len(sys.argv) > 1 else "localhost:9092"
topic = sys.argv[2] if len(sys.argv) > 2 else "adsb.alerts"
consumer = Consumer({"bootstrap.servers": servers, "group.id": "my-subscriber", "enable.auto.commit": False})
while topic not in consumer.list_topics().topics:  # `geoatf alerts` creates it
    time.sleep(1)
partitions = [TopicPartition(topic, n, OFFSET_BEGINNING) for n in consumer.list_topics().topics[topic].partitions]
consumer.assign([*partitions, TopicPartition(f"{topic}.heartbeat", 0, OFFSET_END)])

extents = {each.partition: consumer.get_watermark_offsets(each) for each in partitions}
unread = {partition: end for partition, (first, end) in extents.items() if first < end}
open_alerts, shown = {}, {}  # by id
status, shown_status, valid_until = None, None, time.monotonic() + 5

while True:
    record = consumer.poll(0.5)
    if record is not None and not record.error():
        if record.topic() == topic and record.offset() + 1 >= unread.get(record.partition(), 0):
            unread.pop(record.partition(), None)
        try:
            message = json.loads(record.value())
            if record.topic() != topic:
                status, valid_until = f"the service is {message['state']}", time.monotonic() + message["valid_s"]
            elif message["state"] == "end":
                open_alerts.pop(message["id"], None)
                if message["id"] in shown:
                    print(f"{shown.pop(message['id'])}: {message['reason']}", flush=True)
            else:
                in_s = message["loss_time"] - message["time"]
                open_alerts[message["id"]] = " and ".join(message["aircraft"]), message.get("severity"), in_s
        except (ValueError, TypeError, KeyError):
            pass  # anyone can write to a topic

    # Silence on the alerts topic means "no conflict" only while the heartbeat says "checking".
    if time.monotonic() > valid_until:
        status = "NOBODY IS CHECKING"
    if status != shown_status:
        print(shown_status := status, file=sys.stderr, flush=True)

    # The topic holds a week of alerts. Most have ended, which only shows once all of it is read.
    for key in open_alerts.keys() - shown.keys() if not unread else ():
        shown[key], severity, in_s = open_alerts[key]
        risk = "risk collision" if severity == "collision" else "lose separation"
        print(f"{shown[key]} {risk} in {in_s:.0f} s", flush=True)
