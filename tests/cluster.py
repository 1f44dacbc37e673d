"""A two-node Ray cluster that talks to nothing but loopback.

Run as a program, this holds the cluster until its standard input closes.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on 127.0.0.1
    "RAY_worker_niceness": "0",  # or any other load on the machine starves the workers
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or a head would still report that reporting is off
    "RAY_AUTH_TOKEN": secrets.token_hex(),  # so that none is read from, or left in, a real home
}


@contextlib.contextmanager
def two_nodes():
    """Yields the cluster's address. Its nodes work in a folder of their own."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # short, for sockets
        # Ray asks the clouds' metadata servers where it is, unless this file tells it.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        root = str(Path(__file__).parents[1])
        env = os.environ | QUIET | {"HOME": home, "RAY_TMPDIR": home, "PYTHONPATH": root}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, __file__], env=env, cwd=home, **pipes) as holder:
            yield next(line for line in holder.stdout if line.startswith("127.0.0.1:")).strip()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
