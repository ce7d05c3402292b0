"""A Ray cluster of two nodes. It prints its address, and loses a node at each line of input."""

import sys

from ray.cluster_utils import Cluster

NODE = {"num_cpus": 1, "object_store_memory": 200_000_000, "node_ip_address": "127.0.0.1"}

cluster = Cluster()
try:
    cluster.add_node(include_dashboard=False, **NODE)
    second = cluster.add_node(**NODE)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
        print("lost", flush=True)
finally:
    cluster.shutdown()
