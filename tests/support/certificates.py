import trustme


def issue(folder, name, authority, *hosts):
    """Writes name.crt and name.key, and returns them as settings."""
    leaf = authority.issue_cert(*hosts or [name])
    (folder / f"{name}.crt").write_bytes(b"".join(pem.bytes() for pem in leaf.cert_chain_pems))
    leaf.private_key_pem.write_to_path(folder / f"{name}.key")
    return {"cert_file": str(folder / f"{name}.crt"), "key_file": str(folder / f"{name}.key")}


class Certificates:
    """An authority with a server and a client, and a stranger whom another authority vouches for."""

    def __init__(self, folder):
        self.folder, self.authority, self.other_authority = folder, trustme.CA(), trustme.CA()
        self.ca_file, self.other_ca_file = str(folder / "ca.crt"), str(folder / "other-ca.crt")
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.other_authority.cert_pem.write_to_path(self.other_ca_file)
        self.server = issue(folder, "server", self.authority, "127.0.0.1", "trajeval.test")
        self.client = issue(folder, "client", self.authority)
        self.stranger = issue(folder, "stranger", self.other_authority)
