"""Real servers on loopback. Each can be killed and started again on the same port."""

import base64
import http.client
import json
import os
import random
import socket
import subprocess
import time
import uuid
from contextlib import closing
from urllib.parse import urlencode

from tests.services import tools

KAFKA_USER, KAFKA_PASSWORD = "judge", "correct-horse-battery"
_given_out = set()


def free_port():
    """Below the ephemeral range, so that no outgoing connection takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        if port not in _given_out and not is_listening(port):
            _given_out.add(port)
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Program:
    def __init__(self, folder, port, command, environment=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.address = folder, port, f"127.0.0.1:{port}"
        self._command, self._environment = [str(part) for part in command], os.environ | (environment or {})
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def is_ready(self):
        return is_listening(self.port)

    def start(self):
        if self.process and self.process.poll() is None:
            return
        if is_listening(self.port):
            raise RuntimeError(f"port {self.port} is in use")
        with (self.folder / "output.log").open("wb") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log[-3000:]}")
            time.sleep(0.05)

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Redis(Program):
    def __init__(self, folder, port=None, password=None, options=()):
        port = port or free_port()
        command = [tools.program("redis-server", "Redis"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
        command += ["--appendonly", "yes", *(["--requirepass", password] if password else [])]
        super().__init__(folder, port, [*command, *options])
        self.url = f"redis://{self.address}/0"

    def is_ready(self):
        return "Ready to accept connections" in self.log


class Kafka(Program):
    """One KRaft node. With `secure`, a second listener wants TLS, and a password or an unsigned JWT."""

    def __init__(self, folder, port=None, secure=False):
        java = [tools.program("java", "Java 17 or later"), "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Djava.net.preferIPv4Stack=true", "-cp", tools.kafka_class_path()]
        super().__init__(folder, port or free_port(), [*java, "kafka.Kafka", "server.properties"])
        controller = f"127.0.0.1:{free_port()}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # A killed broker cannot register again until its old session has expired.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        }
        if secure:
            settings |= self._secure_listener(settings["listeners"])
        (folder / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        if not (folder / "data").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            self._run(
                [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", "server.properties"]
            )

    def is_ready(self):
        return "Kafka Server started" in self.log

    def _secure_listener(self, listeners):
        self.secure_address, self.certificate = f"127.0.0.1:{free_port()}", self.folder / "certificate.pem"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -addext subjectAltName=IP:127.0.0.1"
        self._run(
            [tools.program("openssl", "OpenSSL"), *request.split(), "-keyout", "key.pem", "-out", self.certificate]
        )
        (self.folder / "store.pem").write_text((self.folder / "key.pem").read_text() + self.certificate.read_text())
        module = "org.apache.kafka.common.security.plain.PlainLoginModule"
        oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
        return {
            "listeners": f"{listeners},SASL_SSL://{self.secure_address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f'{oauth} unsecuredLoginStringClaim_sub="kafka";',
            # With this, it hangs up on a client whose token has expired.
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{module} required user_{KAFKA_USER}="{KAFKA_PASSWORD}";',
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "store.pem",
        }

    def _run(self, command):
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)


class ObjectStore(Program):
    """SeaweedFS, with one bucket."""

    KEYS = {"access_key_id": "trajeval", "secret_access_key": "correct-horse-battery"}

    def __init__(self, folder):
        self._weed = tools.program("weed", "SeaweedFS (conda-forge has it)")
        ports = {
            f"{part}.port{api}": free_port() for part in ("master", "volume", "filer", "s3") for api in ("", ".grpc")
        }
        options = "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=256"
        options += " -volume.max=64 -s3 -s3.port.iceberg=0 -s3.config=keys.json"
        command = [self._weed, "server", *options.split(), *(f"-{name}={port}" for name, port in ports.items())]
        super().__init__(folder, ports["s3.port"], command)
        self._master = f"127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        keys = {"accessKey": self.KEYS["access_key_id"], "secretKey": self.KEYS["secret_access_key"]}
        identity = {"name": "trajeval", "credentials": [keys], "actions": ["Read", "Write", "List"]}
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))

    def __enter__(self):
        self.start()
        shell = [self._weed, "shell", f"-master={self._master}"]
        subprocess.run(shell, input=b"s3.bucket.create -name runs", check=True, capture_output=True, timeout=120)
        return self

    def history(self):
        """The `history` setting for an empty place in the bucket. With keys, no client asks a metadata service."""
        s3 = {"endpoint": f"http://{self.address}", "region": "us-east-1", **self.KEYS}
        return {"location": f"s3://runs/{uuid.uuid4().hex}", "s3": s3}


class Collector(Program):
    def __init__(self, folder, config, environment, additions=()):
        port = free_port()
        configs = (config, *additions, "own-metrics.yaml")
        command = [tools.collector_binary(), *(f"--config={each}" for each in configs)]
        super().__init__(folder, port, command, {"COLLECTOR_OTLP": f"127.0.0.1:{port}", **environment})
        # As by default, but for the port.
        self.metrics_port = free_port()
        listener = {"host": "127.0.0.1", "port": self.metrics_port, "without_type_suffix": True, "without_units": True}
        telemetry = {"metrics": {"readers": [{"pull": {"exporter": {"prometheus": listener}}}]}}
        (folder / "own-metrics.yaml").write_text(json.dumps({"service": {"telemetry": telemetry}}))

    def is_ready(self):
        return "Everything is ready" in self.log

    def total(self, name):
        """Of one of its own metrics."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.metrics_port, timeout=30)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"{name}{{"))


class Prometheus(Program):
    """It scrapes one address twice a second."""

    def __init__(self, folder, target, rules):
        port = free_port()
        command = [tools.program("prometheus", "Prometheus"), f"--web.listen-address=127.0.0.1:{port}"]
        command += ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--enable-feature=exemplar-storage"]
        super().__init__(folder, port, command)
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "trajeval", "static_configs": [{"targets": [target]}]}],
        }
        (folder / "prometheus.yaml").write_text(json.dumps(config))

    def is_ready(self):
        return "Server is ready" in self.log

    def ask(self, path, **parameters):
        with closing(http.client.HTTPConnection(self.address, timeout=30)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            reply = json.load(connection.getresponse())
        assert reply["status"] == "success", (reply, parameters)
        return reply["data"]

    def query(self, expression):
        return [(each["metric"], float(each["value"][1])) for each in self.ask("query", query=expression)["result"]]
