"""Keeps EPICS on 127.0.0.1 and on ports of our own. By default it broadcasts."""

import socket

ADDRESSES = ["CA_ADDR_LIST", "PVA_ADDR_LIST"] + [
    f"{server}_{kind}_ADDR_LIST" for server in ("CAS", "PVAS") for kind in ("INTF", "BEACON")
]
AUTOMATIC = ["CA_AUTO", "PVA_AUTO", "CAS_AUTO_BEACON", "PVAS_AUTO_BEACON"]
PORTS = [
    ["CA_SERVER", "CAS_SERVER"],
    ["CA_REPEATER", "CAS_BEACON"],
    ["PVA_SERVER", "PVAS_SERVER"],
    ["PVA_BROADCAST", "PVAS_BROADCAST"],
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def confined():
    """Return the environment variables, which must be set before any EPICS library is imported."""
    result = dict.fromkeys(ADDRESSES, "127.0.0.1") | {f"{n}_ADDR_LIST": "NO" for n in AUTOMATIC}
    for names in PORTS:
        result |= dict.fromkeys([f"{name}_PORT" for name in names], str(free_port()))
    return {f"EPICS_{name}": value for name, value in result.items()}
