"""One Apache Kafka with the authorizer on and a listener for each way of logging in."""

import base64
import contextlib
import json
import re
import secrets
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization
from joserfc import jwk, jwt

from tests.support.kafka import LocalKafka, create_topic, quiet

# May do anything, by any mechanism, so that tests of logging in are not also tests of ACLs.
TRUSTED = "trusted"
PASSWORD = "right-" + secrets.token_hex(8)
SECURITY = "org.apache.kafka.common.security"
LOG_DECISIONS = "-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=debug"


def constant(name):
    """Kafka's own spelling of a resource type or an operation: DescribeConfigs is DESCRIBE_CONFIGS."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()


def private_key(certificate, encryption):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


class Secured:
    """`bootstrap` is a plain listener with every right, for a test's own set-up."""

    def __init__(self, folder):
        self.folder = folder
        self._signing_key = jwk.RSAKey.generate_key(2048, auto_kid=True)
        self._write_certificates()
        keys = folder / "jwks.json"
        keys.write_text(json.dumps(jwk.KeySet([self._signing_key]).as_dict(private=False)))
        self.kafka = LocalKafka(
            properties=self._properties(keys.as_uri()),
            listeners={"SASL": "SASL_SSL", "MUTUAL": "SSL"},
            java_options=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}", LOG_DECISIONS],
        )
        self.bootstrap = self.kafka.bootstrap

    def _write_certificates(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.folder / "ca.crt")
        trustme.CA().cert_pem.write_to_path(self.folder / "other-ca.crt")
        client = authority.issue_cert("client.test", common_name=TRUSTED)
        client.cert_chain_pems[0].write_to_path(self.folder / "client.crt")
        locked = serialization.BestAvailableEncryption(PASSWORD.encode())
        (self.folder / "client.key").write_bytes(private_key(client, locked))
        broker = authority.issue_cert("127.0.0.1")
        key = private_key(broker, serialization.NoEncryption())
        (self.folder / "broker.pem").write_bytes(key + broker.cert_chain_pems[0].bytes())

    def _properties(self, keys_url):
        sasl = "listener.name.sasl"
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{TRUSTED}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "ca.crt",
            "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            f"{sasl}.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            f"{sasl}.plain.sasl.jaas.config": (
                f'{SECURITY}.plain.PlainLoginModule required user_{TRUSTED}="{PASSWORD}";'
            ),
            f"{sasl}.scram-sha-256.sasl.jaas.config": f"{SECURITY}.scram.ScramLoginModule required;",
            f"{sasl}.scram-sha-512.sasl.jaas.config": f"{SECURITY}.scram.ScramLoginModule required;",
            f"{sasl}.oauthbearer.sasl.jaas.config": (
                f"{SECURITY}.oauthbearer.OAuthBearerLoginModule required;"
            ),
            f"{sasl}.oauthbearer.sasl.server.callback.handler.class": (
                f"{SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler"
            ),
            "sasl.oauthbearer.jwks.endpoint.url": keys_url,
            "sasl.oauthbearer.expected.issuer": "tests",
            "sasl.oauthbearer.expected.audience": "kafka",
        }

    def add_user(self, user):
        """A SCRAM user with PASSWORD and, unless it is TRUSTED, no rights."""
        admin = AdminClient(quiet(self.bootstrap))
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            login = UserScramCredentialUpsertion(
                user, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            admin.alter_user_scram_credentials([login])[user].result(30)
        self._wait_for_the_broker()

    def allow(self, user, resource, name, pattern, operations):
        """Grant a row of `maxset topics`."""
        kind = ResourceType[constant(resource)]
        match = ResourcePatternType.PREFIXED if pattern == "prefix" else ResourcePatternType.LITERAL
        acls = [
            AclBinding(
                kind, name, match, f"User:{user}", "*", AclOperation[constant(each)], AclPermissionType.ALLOW
            )
            for each in operations.split(",")
        ]
        admin = AdminClient(quiet(self.bootstrap))
        for granted in admin.create_acls(acls).values():
            granted.result(30)
        self._wait_for_the_broker()

    def _wait_for_the_broker(self):
        """It applies the controller's changes in order, so once it knows a later one it knows ours."""
        create_topic(self.bootstrap, uuid.uuid4().hex, 1)

    def decisions(self, user):
        """From the authorizer's log: the set of (Allowed or Denied, operation, resource type, name)."""
        entry = rf"User:{user} is (\w+) operation = (\w+) from .* on resource = (\w+):LITERAL:(\S+) for"
        return set(re.findall(entry, self.kafka.log()))

    def sasl(self, mechanism, user=TRUSTED):
        """The settings for signing in, but for the password."""
        return {**self.tls("SASL"), "sasl_mechanism": mechanism, "sasl_username": user}

    def tls(self, listener):
        return {"bootstrap": self.kafka.address(listener), "tls_ca": self.folder / "ca.crt"}

    def token(self):
        now = int(time.time())
        claims = {"iss": "tests", "sub": TRUSTED, "aud": "kafka", "iat": now, "exp": now + 3600}
        return jwt.encode({"alg": "RS256", "kid": self._signing_key.kid}, claims, self._signing_key)

    @contextlib.contextmanager
    def token_endpoint(self):
        """The URL of an OAuth server that knows one client: TRUSTED, with PASSWORD."""
        expected = "Basic " + base64.b64encode(f"{TRUSTED}:{PASSWORD}".encode()).decode()
        token = self.token()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                known = self.headers["Authorization"] == expected
                body = json.dumps({"access_token": token} if known else {"error": "invalid_client"}).encode()
                self.send_response(200 if known else 401)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}/token"
            server.shutdown()
