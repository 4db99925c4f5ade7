"""run_container.py NODE CONTAINER [PROBE | COMMAND...]: stands in for the kubelet.

Becomes a container of the manifests, with its command, environment, user, capabilities and volumes,
in PID, mount, IPC, UTS and network namespaces of its own. NODE has the image (image/ and
image.json) and the host's files (host/). Resource limits and the seccomp profile are not applied.
"""

import json
import os
import re
import shlex
import sys
from pathlib import Path

from manifests import DAEMON_POD, OBJECTS, TRAINING_POD, Object, containers_of, security_of


def prepare_volume(node: Path, volume: Object) -> Path:
    if host_path := volume.get("hostPath"):
        folder = node / f"host{host_path['path']}"
        if host_path["type"] == "DirectoryOrCreate":
            folder.mkdir(0o755, parents=True, exist_ok=True)
        return folder
    folder = node / f"volumes/{volume['name']}"
    folder.mkdir(parents=True, exist_ok=True)
    if "emptyDir" in volume:
        folder.chmod(0o777)
        return folder
    for name, text in OBJECTS["ConfigMap"]["data"].items():
        if not (folder / name).exists():
            (folder / name).write_text(text)
    return folder


def environment_of(pod: Object, container: Object) -> list[str]:
    values = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    for variable in container.get("env", []):
        if "value" in variable:
            value = re.sub(r"\$\((\w+)\)", lambda name: values[name[1]], variable["value"])
        else:
            part, key = variable["valueFrom"]["fieldRef"]["fieldPath"].split(".")
            value = pod[part][key]
        values[variable["name"]] = value
    return [f"{name}={value}" for name, value in values.items()]


def command_of(node: Path, container: Object, words: list[str]) -> list[str]:
    if words and words[0].endswith("Probe"):
        return list(container[words[0]]["exec"]["command"])
    image = json.loads((node / "image.json").read_text())["OCIv1"]["config"]
    return words or list(container.get("command", image["Entrypoint"] + image["Cmd"]))


def run(node: Path, pod: Object, container: Object, words: list[str]) -> None:
    root = node / "image"
    security = security_of(pod, container)
    volumes = {each["name"]: prepare_volume(node, each) for each in pod["spec"]["volumes"]}
    added = (f"+{name.lower()}" for name in security["capabilities"].get("add", []))

    def bind(source: Path, target: str, read_only: bool | None) -> str:
        return shlex.join(["mount", "-o", "bind,ro" if read_only else "bind", str(source), target])

    steps = [bind(root, str(root), security.get("readOnlyRootFilesystem"))]
    for mount in container["volumeMounts"]:
        target = f"{root}{mount['mountPath']}"
        steps.append(bind(volumes[mount["name"]], target, mount.get("readOnly")))
    steps.append(shlex.join(["mount", "-t", "proc", "proc", f"{root}/proc"]))
    steps.append('exec "$@"')
    namespaces = ["--fork", "--kill-child", "--pid", "--mount", "--ipc", "--uts", "--net"]
    confinement = [
        f"--reuid={security['runAsUser']}",
        f"--regid={security['runAsGroup']}",
        f"--bounding-set={','.join(['-all', *added])}",
        "--clear-groups",
        "--no-new-privs",
        "--pdeathsig=keep",
    ]
    os.execvp(
        "unshare",
        ["unshare", *namespaces, "sh", "-ec", "\n".join(steps), "-", "chroot", str(root)]
        + ["setpriv", *confinement, "env", "-i", *environment_of(pod, container)]
        + command_of(node, container, words),
    )


if __name__ == "__main__":
    node_folder, wanted, *rest = sys.argv[1:]
    for each_pod in (DAEMON_POD, TRAINING_POD):
        for each_container in containers_of(each_pod):
            if each_container["name"] == wanted:
                run(Path(node_folder), each_pod, each_container, rest)
    sys.exit(f"the manifests have no container {wanted}")
