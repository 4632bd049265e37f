"""From the Protobuf schemas that a registry serves to descriptors."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc_tools
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

# Registries leave out the files that every client is expected to have.
_BUILT_IN_PACKAGES = {"google": "", "confluent": "confluent_kafka.schema_registry."}
_BUILT_IN_IMPORT = re.compile(r"""\bimport\s+(?:public\s+)?["']((?:google|confluent)/[\w/]+\.proto)["']""")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_CONFLUENT_OPTIONS = "confluent/meta.proto"
_TIMEOUT_SECONDS = 60


def descriptors(schemas: dict[str, str], main: str) -> list[FileDescriptorProto]:
    """The file `main` and all that it imports, imports first. A schema is source, or a base64 descriptor."""
    compiled: dict[str, FileDescriptorProto] = {}
    sources = {}
    for name, text in schemas.items():
        if _BASE64.fullmatch(text):
            _include(compiled, name, base64.b64decode(text))
        elif "(confluent." in text and _CONFLUENT_OPTIONS not in text:  # Connect's schemas omit the import
            sources[name] = f'{text}\nimport "{_CONFLUENT_OPTIONS}";'
        else:
            sources[name] = text
    for name in _BUILT_IN_IMPORT.findall("\n".join(sources.values())):
        if name not in sources:
            _include_built_in(compiled, name)
    return _run_protoc(sources, compiled, main) if sources else list(compiled.values())


def _include(compiled: dict[str, FileDescriptorProto], name: str, serialized: bytes) -> None:
    file = FileDescriptorProto.FromString(serialized)
    file.name = name
    for dependency in file.dependency:
        _include_built_in(compiled, dependency)
    compiled.setdefault(name, file)


def _include_built_in(compiled: dict[str, FileDescriptorProto], name: str) -> None:
    package = _BUILT_IN_PACKAGES.get(name.partition("/")[0])
    if package is not None and name not in compiled:
        module = package + name.removesuffix(".proto").replace("/", ".") + "_pb2"
        _include(compiled, name, importlib.import_module(module).DESCRIPTOR.serialized_pb)


def _run_protoc(
    sources: dict[str, str], compiled: dict[str, FileDescriptorProto], main: str
) -> list[FileDescriptorProto]:
    """In a process of its own, because protoc writes its remarks to standard error."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, given, made = (Path(scratch, name).resolve() for name in ("sources", "given", "made"))
        for name, text in sources.items():
            path = (folder / name).resolve()
            if not path.is_relative_to(folder):
                raise ValueError("an import leads out of its folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        given.write_bytes(FileDescriptorSet(file=compiled.values()).SerializeToString())
        arguments = [f"-I{folder}", f"--descriptor_set_in={given}", f"-o{made}", "--include_imports", main]
        command = [sys.executable, "-m", f"{grpc_tools.__name__}.protoc", *arguments]
        done = subprocess.run(command, cwd=scratch, capture_output=True, timeout=_TIMEOUT_SECONDS)
        if done.returncode < 0:
            raise OSError(f"protoc was ended by signal {-done.returncode}")
        done.check_returncode()
        return list(FileDescriptorSet.FromString(made.read_bytes()).file)
