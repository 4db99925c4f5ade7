"""What the manifests promise, beyond being valid."""

import os
import re
import unittest

from manifests import (
    DAEMON_POD,
    FOLDER,
    LINKED_POD,
    OBJECTS,
    TRAINING_POD,
    containers_of,
    security_of,
)

PODS = (DAEMON_POD, TRAINING_POD, LINKED_POD)


class Manifests(unittest.TestCase):
    def test_pods_share_only_the_sockets_folder_with_the_host(self) -> None:
        for spec in (pod["spec"] for pod in PODS):
            self.assertEqual({"hostIPC", "hostPID", "hostNetwork"} & spec.keys(), set())
            paths = [each["hostPath"]["path"] for each in spec["volumes"] if "hostPath" in each]
            self.assertEqual(paths, ["/run/evring"])

    def test_no_container_is_privileged(self) -> None:
        for pod in PODS:
            for container in containers_of(pod):
                security = security_of(pod, container)
                self.assertNotIn("privileged", security)
                self.assertIs(security["allowPrivilegeEscalation"], False)
                if container["name"] == "own-folder":
                    self.assertEqual(security["capabilities"], {"drop": ["ALL"], "add": ["CHOWN"]})
                else:
                    self.assertEqual(security["capabilities"], {"drop": ["ALL"]})
                    self.assertTrue(security["runAsNonRoot"])

    def test_the_memory_limit_agrees_with_the_daemons_own(self) -> None:
        config = OBJECTS["ConfigMap"]["data"]["evringd.toml"]
        (mebibytes,) = re.findall(r"^memory_mib = (\d+)$", config, re.MULTILINE)
        limit = DAEMON_POD["spec"]["containers"][0]["resources"]["limits"]["memory"]
        self.assertEqual(limit, f"{int(mebibytes) + 1024}Mi")

    def test_a_quota_admits_the_daemons_priority_class(self) -> None:
        quota = OBJECTS["ResourceQuota"]
        (scope,) = quota["spec"]["scopeSelector"]["matchExpressions"]
        self.assertIn(DAEMON_POD["spec"]["priorityClassName"], scope["values"])
        self.assertEqual(
            quota["metadata"]["namespace"], OBJECTS["DaemonSet"]["metadata"]["namespace"]
        )

    def test_relays_find_each_other_by_a_headless_service(self) -> None:
        service = OBJECTS["Service"]
        self.assertEqual(service["spec"]["clusterIP"], "None")
        self.assertEqual(service["spec"]["selector"], LINKED_POD["metadata"]["labels"])
        relay = LINKED_POD["spec"]["initContainers"][-1]
        self.assertIn(f"--peer={service['metadata']['name']}", relay["args"])

    def test_the_image_is_of_this_version(self) -> None:
        text = "".join(path.read_text() for path in FOLDER.iterdir())
        self.assertEqual(set(re.findall(r"image: evring:(.+)", text)), {os.environ["VERSION"]})


if __name__ == "__main__":
    unittest.main()
