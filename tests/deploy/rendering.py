"""The deployment files as their tools read them."""

import functools
import os
import subprocess
from pathlib import Path

import yaml

from tests.support.needs import program

DEPLOY = Path(__file__).parents[2] / "deploy"
KUBERNETES = DEPLOY / "kubernetes"
OVERLAYS = KUBERNETES / "overlays"


def output_of(name, *arguments):
    finished = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@functools.cache
def rendered_text(folder):
    return output_of("kustomize", "build", folder)


def overlay_with(folder, components, **settings):
    """Write an overlay as a user would: the base, some components, and settings of their own."""
    folder.mkdir()
    literals = [f"MAXSET_{name.upper()}={value}" for name, value in settings.items()]
    kustomization = {
        "resources": [os.path.relpath(KUBERNETES / "base", folder)],
        "components": [os.path.relpath(KUBERNETES / "components" / name, folder) for name in components],
        "configMapGenerator": [{"name": "maxset", "behavior": "merge", "literals": literals}],
    }
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    return Manifests(folder)


class Manifests:
    def __init__(self, folder):
        self._resources = list(yaml.safe_load_all(rendered_text(folder)))
        self.deployment = self.one("Deployment")
        self.pod = self.deployment["spec"]["template"]
        (self.container,) = self.pod["spec"]["containers"]

    def all(self, kind):
        return {each["metadata"]["name"]: each for each in self._resources if each["kind"] == kind}

    def one(self, kind):
        (resource,) = self.all(kind).values()
        return resource

    def environment(self, pod_ip="127.0.0.1"):
        """The container's variables, as the kubelet works them out."""
        variables = {}
        for source in self.container["envFrom"]:
            variables |= self.all("ConfigMap")[source["configMapRef"]["name"]]["data"]
        fields = {"status.podIP": pod_ip}
        for each in self.container["env"]:
            variables[each["name"]] = each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        return variables

    def port(self, name):
        return {port["name"]: port["containerPort"] for port in self.container["ports"]}[name]

    def secret_files(self):
        """{path in the container: (Secret, key)}"""
        mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        return {
            f"{mounts[volume['name']]}/{item['path']}": (source["secret"]["name"], item["key"])
            for volume in self.pod["spec"]["volumes"]
            for source in volume.get("projected", {}).get("sources", [])
            for item in source["secret"]["items"]
        }
