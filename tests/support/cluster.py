"""A real kube-apiserver with etcd, on loopback. It has no nodes and no controllers."""

import json
import secrets
import ssl
import subprocess

import httpx

from hyac_site.stack.child import Child
from hyac_site.stack.ports import HOST, free_port
from hyac_site.stack.programs import Program, locate
from tests.support.programs import ETCD

API_SERVER = Program("kube-apiserver", "kubernetes-server=1.34", oldest=(1, 30))
KUBECTL = Program("kubectl", "kubernetes-client=1.34", version_command="options")
HELM = Program("helm", "kubernetes-helm", oldest=(3, 14), version_command="version")
# As kubeadm names it. Nothing here looks it up.
ISSUER = "https://kubernetes.default.svc.cluster.local"


class Cluster:
    """`config` is an administrator's kubeconfig, and `call` acts as the same."""

    def __init__(self, folder):
        self.config, self._folder = folder / "kubeconfig", folder
        self._port, self._token = free_port(), secrets.token_hex(16)
        self._url = f"https://{HOST}:{self._port}"
        self._authority = folder / "apiserver.crt"

    def start(self, cleanup):
        etcd_url = f"http://{HOST}:{free_port()}"
        etcd = Child("etcd", self._etcd_command(etcd_url), self._folder / "etcd.log")
        server = Child("kube-apiserver", self._command(etcd_url), self._folder / "apiserver.log")
        for child in etcd, server:
            cleanup.callback(child.kill)
            child.spawn()
        server.wait_for(self._is_ready)
        place = {"server": self._url, "certificate-authority": str(self._authority)}
        config = {
            "clusters": [{"name": "test", "cluster": place}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config.touch(0o600)
        self.config.write_text(json.dumps(config))
        return self

    def call(self, method, path, body=None):
        answer = self._request(method, path, body)
        assert answer.is_success, answer.text
        return answer.json()

    def _request(self, method, path, body=None):
        return httpx.request(
            method,
            self._url + path,
            json=body,
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._authority),
            timeout=60,
            trust_env=False,
        )

    def _is_ready(self):
        try:
            paths = "/readyz", "/api/v1/namespaces/default"
            return all(self._request("GET", path).is_success for path in paths)
        except (OSError, httpx.TransportError):
            return False

    def _etcd_command(self, url):
        peers = f"http://{HOST}:{free_port()}"
        flags = {
            "data-dir": self._folder / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        return [locate(ETCD), *(f"--{name}={value}" for name, value in flags.items())]

    def _command(self, etcd_url):
        key, logins = self._folder / "signing.key", self._folder / "logins.csv"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        logins.write_text(f"{self._token},admin,1,system:masters\n")
        flags = {
            "etcd-servers": etcd_url,
            "bind-address": HOST,
            "advertise-address": HOST,
            # Else it refuses to advertise a loopback address.
            "endpoint-reconciler-type": "none",
            "secure-port": self._port,
            "cert-dir": self._folder,
            "token-auth-file": logins,
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/24",
            "service-account-issuer": ISSUER,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
        }
        return [locate(API_SERVER), *(f"--{name}={value}" for name, value in flags.items())]
