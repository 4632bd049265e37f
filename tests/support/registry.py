"""A small Schema Registry for what Apicurio cannot stage, such as outages and contexts, and wire framing."""

import base64
import io
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import fastavro


class LocalRegistry:
    """Serves the read side of Confluent's REST API. Set `outage` to an HTTP status to fail every request."""

    def __init__(self, password=None):
        self.outage = None
        self.requests = []
        self._password = password
        self._entries = {}
        self._serialized = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, schema_id, schema, kind="AVRO", guid=None, subject=None, references=(), serialized=None):
        """Register a dict, or for Protobuf source or a FileDescriptorProto, with any `serialized` form.

        References are (name, subject) pairs. A subject such as `:.eu:sales-value` names the id's context.
        """
        entry = {
            "id": schema_id,
            "guid": str(guid or uuid.UUID(int=schema_id)),
            "references": [{"name": name, "subject": subject, "version": 1} for name, subject in references],
            "schema": _text(schema) if kind == "PROTOBUF" else json.dumps(schema),
        }
        if kind != "AVRO":  # the real one leaves the default type out
            entry["schemaType"] = kind
        if serialized:
            self._serialized[schema_id] = _text(serialized)
        context, _, plain = (subject or "").rpartition(":")
        by_id, only_under = f"/schemas/ids/{schema_id}", f"?{plain}" if context else ""
        self._entries[by_id + only_under] = self._entries[f"/schemas/guids/{entry['guid']}"] = entry
        if subject:
            self._entries[f"{by_id}/versions{only_under}"] = [{"subject": subject, "version": 1}]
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
        path, query = unquote(url.path), dict(parse_qsl(url.query))
        # As Confluent's does, look for the id under that subject in any context, then in the default one.
        entry = self._entries.get(f"{path}?{query.get('subject')}") or self._entries.get(path)
        if entry is None:
            code = 40403 if url.path.startswith("/schemas/ids/") else 404  # as where GUIDs are not yet known
            return 404, {"error_code": code, "message": "Not found"}
        if query.get("format") == "serialized":
            if entry["id"] not in self._serialized:
                return 501, {"error_code": 501, "message": "Not implemented"}
            return 200, {**entry, "schema": self._serialized[entry["id"]]}
        return 200, entry


def _text(protobuf):
    return protobuf if isinstance(protobuf, str) else base64.b64encode(protobuf.SerializeToString()).decode()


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
