"""The manifests are valid, and agree with each other and with the program where no schema can tell."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from maxset_consumer.settings import WorkerSettings
from tests.deploy.rendering import KUBERNETES, OVERLAYS, Manifests, overlay_with, rendered_text
from tests.support.command import printed_layout

FOLDERS = [KUBERNETES / "base", *sorted(OVERLAYS.iterdir())]
COMPONENTS = ["sasl-tls", "strimzi", "pod-monitor", "keda", "keda-sasl-tls"]
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    """Every component, with settings that differ from the base's, so that a copied value shows."""
    folder = tmp_path_factory.mktemp("kustomize") / "overlay"
    return overlay_with(folder, COMPONENTS, name="shop", topic="till.sales", bootstrap="broker.data.svc:9093")


def validate(text, tmp_path):
    (tmp_path / "rendered.yaml").write_text(text)
    command = [Path(sys.executable).with_name("kubernetes-validate"), "--strict", tmp_path / "rendered.yaml"]
    return subprocess.run(command, capture_output=True, text=True)


@each_folder
def test_built_in_resources_match_their_schemas(folder, tmp_path):
    validated = validate(rendered_text(folder), tmp_path)
    assert validated.returncode == 0, validated.stdout
    assert "passed for resource deployment/maxset" in validated.stdout


def test_the_schema_check_catches_a_misspelled_field(tmp_path):
    misspelled = rendered_text(KUBERNETES / "base").replace("readinessProbe", "readynessProbe")
    assert validate(misspelled, tmp_path).returncode != 0


@each_folder
def test_every_selector_selects_the_workers(folder):
    manifests = Manifests(folder)
    owners = [
        manifests.deployment,
        manifests.one("PodDisruptionBudget"),
        *manifests.all("PodMonitor").values(),
    ]
    selectors = [owner["spec"]["selector"] for owner in owners]
    selectors += [spread["labelSelector"] for spread in manifests.pod["spec"]["topologySpreadConstraints"]]
    for selector in selectors:
        assert selector["matchLabels"]
        assert selector["matchLabels"].items() <= manifests.pod["metadata"]["labels"].items()


@each_folder
def test_every_variable_is_a_setting_of_the_worker(folder):
    known = {f"MAXSET_{name.upper()}" for name in WorkerSettings.model_fields}
    assert Manifests(folder).environment().keys() <= known


@each_folder
def test_the_container_is_confined(folder):
    manifests = Manifests(folder)
    assert manifests.container["image"] == f"maxset:{version('maxset')}"
    assert manifests.pod["spec"]["securityContext"]["runAsNonRoot"]
    assert manifests.container["securityContext"]["readOnlyRootFilesystem"]
    assert "/tmp" in [mount["mountPath"] for mount in manifests.container["volumeMounts"]]


def test_the_pod_monitor_scrapes_the_worker_under_the_job_that_alerts_select(renamed):
    monitor = renamed.one("PodMonitor")["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    assert str(renamed.port(endpoint["port"])) == renamed.environment()["MAXSET_HTTP_PORT"]
    assert renamed.pod["metadata"]["labels"][monitor["jobLabel"]] == "maxset"


def test_keda_scales_the_deployment_on_its_own_lag(renamed):
    scaled = renamed.one("ScaledObject")["spec"]
    (trigger,) = scaled["triggers"]
    watched = [trigger["metadata"][key] for key in ("bootstrapServers", "consumerGroup", "topic")]
    assert watched == ["broker.data.svc:9093", "shop", "till.sales"]
    assert all(isinstance(value, str) for value in trigger["metadata"].values())
    assert scaled["scaleTargetRef"]["name"] == renamed.deployment["metadata"]["name"]
    assert scaled["minReplicaCount"] > 0
    assert "replicas" not in renamed.deployment["spec"]


def test_keda_signs_in_as_the_worker_does(renamed):
    (trigger,) = renamed.one("ScaledObject")["spec"]["triggers"]
    login = renamed.all("TriggerAuthentication")[trigger["authenticationRef"]["name"]]["spec"]
    variables, files = renamed.environment(), renamed.secret_files()
    assert {each["parameter"]: (each["name"], each["key"]) for each in login["secretTargetRef"]} == {
        "password": files[variables["MAXSET_SASL_PASSWORD_FILE"]],
        "ca": files[variables["MAXSET_TLS_CA"]],
    }
    (username,) = login["env"]
    assert username["containerName"] == renamed.container["name"]
    assert variables[username["name"]] in renamed.all("KafkaUser")


def test_the_worker_mounts_the_secrets_that_strimzi_makes(renamed):
    variables, files = renamed.environment(), renamed.secret_files()
    user = renamed.all("KafkaUser")[variables["MAXSET_SASL_USERNAME"]]
    resources = [*renamed.all("KafkaUser").values(), *renamed.all("KafkaTopic").values()]
    (cluster,) = {each["metadata"]["labels"]["strimzi.io/cluster"] for each in resources}
    assert user["spec"]["authentication"]["type"] == variables["MAXSET_SASL_MECHANISM"].lower()
    assert files[variables["MAXSET_SASL_PASSWORD_FILE"]] == (user["metadata"]["name"], "password")
    assert files[variables["MAXSET_TLS_CA"]] == (f"{cluster}-cluster-ca-cert", "ca.crt")


@pytest.mark.parametrize(("added", "flags"), [([], []), (["strimzi-rekeyed"], ["--group-by=store"])])
def test_strimzi_declares_the_topics_and_acls_that_maxset_lists(tmp_path, added, flags):
    renamed = overlay_with(tmp_path / "overlay", COMPONENTS + added, name="shop", topic="till.sales")
    topics, acls = printed_layout("--name=shop", "--topic=till.sales", "--partitions=12", *flags)

    declared = [each["spec"] for each in renamed.all("KafkaTopic").values()]
    assert {spec["topicName"]: (spec["partitions"], spec["config"]) for spec in declared} == {
        name: (int(partitions), dict(each.split("=") for each in config))
        for name, partitions, *config in topics
    }
    assert {spec["replicas"] for spec in declared} == {3}
    granted = [
        [
            user.removeprefix("maxset-"),
            *(acl["resource"][key] for key in ("type", "name", "patternType")),
            ",".join(acl["operations"]),
        ]
        for user, resource in renamed.all("KafkaUser").items()
        for acl in resource["spec"]["authorization"]["acls"]
    ]
    assert sorted(granted) == sorted(acls)
