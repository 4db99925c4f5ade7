"""Reads deploy/kubernetes."""

from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, import-not-found, unused-ignore]

Object = dict[str, Any]

FOLDER = Path(__file__).parents[3] / "deploy/kubernetes"
OBJECTS: dict[str, Object] = {
    each["kind"]: each
    for path in FOLDER.glob("*.yaml")
    for each in yaml.safe_load_all(path.read_text())
}
DAEMON_POD: Object = OBJECTS["DaemonSet"]["spec"]["template"]
TRAINING_POD: Object = OBJECTS["Pod"]
LINKED_POD: Object = OBJECTS["StatefulSet"]["spec"]["template"]


def containers_of(pod: Object) -> list[Object]:
    return [*pod["spec"]["initContainers"], *pod["spec"]["containers"]]


def security_of(pod: Object, container: Object) -> Object:
    return {**pod["spec"]["securityContext"], **container["securityContext"]}
