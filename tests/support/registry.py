"""A small Schema Registry on loopback, and the framing that its serializers write."""

import base64
import io
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import fastavro


class LocalRegistry:
    """Serves the read side of Confluent's REST API. Set `outage` to an HTTP status to fail every request."""

    def __init__(self, password=None):
        self.outage = None
        self.requests = []
        self._password = password
        self._entries = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, schema_id, schema, kind="AVRO", guid=None, subject=None, references=()):
        """Register a dict, or for Protobuf a FileDescriptorProto. References are (name, subject) pairs."""
        entry = {
            "id": schema_id,
            "guid": str(guid or uuid.UUID(int=schema_id)),
            "references": [{"name": name, "subject": subject, "version": 1} for name, subject in references],
            "schema": base64.b64encode(schema.SerializeToString()).decode()
            if kind == "PROTOBUF"
            else json.dumps(schema),
        }
        if kind != "AVRO":  # the real one leaves the default type out
            entry["schemaType"] = kind
        self._entries[f"/schemas/ids/{schema_id}"] = self._entries[f"/schemas/guids/{entry['guid']}"] = entry
        if subject:
            self._entries[f"/subjects/{subject}/versions/1"] = {**entry, "subject": subject, "version": 1}

    def answer(self, target, authorization):
        url = urlsplit(target)
        self.requests.append(url.path)
        if self.outage:
            return self.outage, "<html>Try again later</html>"
        if self._password and authorization != "Basic " + base64.b64encode(self._password.encode()).decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if url.path == "/schemas/types":
            return 200, ["AVRO", "JSON", "PROTOBUF"]
        entry = self._entries.get(unquote(url.path))
        if entry is None:
            code = 40403 if url.path.startswith("/schemas/ids/") else 404  # as where GUIDs are not yet known
            return 404, {"error_code": code, "message": "Not found"}
        if entry.get("schemaType") == "PROTOBUF" and parse_qs(url.query).get("format") != ["serialized"]:
            return 200, {**entry, "schema": 'syntax = "proto3";'}  # the real one sends source text here
        return 200, entry


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, content = self.server.registry.answer(self.path, self.headers["Authorization"])
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def avro_body(schema, record):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, record)
    return stream.getvalue()
