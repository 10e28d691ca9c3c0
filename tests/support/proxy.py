"""A TCP proxy on loopback that fails on demand."""

import contextlib
import socket
import threading

from hyac_site.stack.ports import HOST, free_port


class Proxy:
    """Forwards `self.port` to `target_port`."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.accepted = 0
        # Make it a bytearray, and it gets all that clients send.
        self.sent = None
        self._links = set()
        self._lock = threading.Lock()
        self._frozen = self._refusing = False
        self._listener = socket.create_server((HOST, self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def connections(self):
        return len(self._links)

    def reroute(self, url):
        """`url`, with the proxy in the place of its target."""
        return url.replace(f"{HOST}:{self.target_port}", f"{HOST}:{self.port}")

    def freeze(self):
        """Hold back all bytes, on open and new connections, and close nothing."""
        with self._lock:
            self._frozen = True
            for link in self._links:
                link.flowing.clear()

    def silence(self):
        """Leave the open connections silent for ever, as a NAT that forgot them. New ones work."""
        with self._lock:
            for link in self._links:
                link.forgotten = True
                link.flowing.clear()

    def cut(self):
        """Close the open connections, and each new one until `resume`."""
        with self._lock:
            self._refusing = True
            for link in self._links:
                link.close()

    def resume(self):
        with self._lock:
            self._frozen = self._refusing = False
            for link in self._links:
                if not link.forgotten:
                    link.flowing.set()

    def close(self):
        self.cut()
        _shut(self._listener)
        self._listener.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.socket() as server:
            server.connect((HOST, self.target_port))
            link = _Link(client, server, self.sent)
            with self._lock:
                if self._refusing:
                    return
                if not self._frozen:
                    link.flowing.set()
                self._links.add(link)
            link.run()
            with self._lock:
                self._links.discard(link)


class _Link:
    def __init__(self, client, server, sent):
        self.ends = client, server
        self._sent = sent
        self.flowing = threading.Event()
        self.forgotten = False

    def run(self):
        back = threading.Thread(target=self._pump, args=self.ends[::-1], daemon=True)
        back.start()
        self._pump(*self.ends)
        back.join()

    def close(self):
        for end in self.ends:
            _shut(end)
        self.flowing.set()

    def _pump(self, source, destination):
        with contextlib.suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if self._sent is not None and source is self.ends[0]:
                    self._sent += data
                self.flowing.wait()
                destination.sendall(data)
        # A frozen link holds back the close too.
        self.flowing.wait()
        self.close()


def _shut(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
