"""Several hosts on this machine: network namespaces, joined by a bridge in one more. Nothing leads outside."""

import contextlib
import os
import shutil
import subprocess

import pytest

INTERFACE = "eth0"
SUBNET = "10.99.0.0/24"


def _ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


class Host:
    def __init__(self, namespace, number):
        self.namespace, self.address = namespace, f"10.99.0.{number + 1}"

    def command(self, *words):
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]


@contextlib.contextmanager
def connected_hosts(count):
    """Skips the test where namespaces cannot be made."""
    switch = f"samebits-{os.urandom(4).hex()}"
    if shutil.which("ip") is None or subprocess.run(["ip", "netns", "add", switch], capture_output=True).returncode:
        pytest.skip("making network namespaces needs iproute2 and root")
    hosts = [Host(f"{switch}-{number}", number) for number in range(count)]
    try:
        _ip("-n", switch, "link", "add", "name", "switch", "up", "type", "bridge")
        for number, host in enumerate(hosts):
            _ip("netns", "add", host.namespace)
            port = f"port{number}"
            _ip("-n", switch, "link", "add", port, "type", "veth", "peer", "name", INTERFACE, "netns", host.namespace)
            _ip("-n", switch, "link", "set", port, "master", "switch", "up")
            _ip("-n", host.namespace, "address", "add", f"{host.address}/24", "dev", INTERFACE)
            for interface in ("lo", INTERFACE):
                _ip("-n", host.namespace, "link", "set", interface, "up")
        yield hosts
    finally:
        for name in (switch, *(host.namespace for host in hosts)):
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)
