import pytest
import trustme


class Authority:
    """A certificate authority whose files are in one folder."""

    def __init__(self, folder):
        folder.mkdir()
        self._folder, self._ca, self.path = folder, trustme.CA(), folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.path)

    def issue(self, stem, *hosts, **dates):
        issued = self._ca.issue_cert(*hosts or ["127.0.0.1"], **dates)
        cert, key = self._folder / f"{stem}.pem", self._folder / f"{stem}-key.pem"
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
        return {"tls_cert": cert, "tls_key": key}


@pytest.fixture
def authority(tmp_path):
    return lambda name="tls": Authority(tmp_path / name)
