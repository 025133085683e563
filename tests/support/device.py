"""Arm's model as a device, with a fault if one is named: device.py FAULT DESC OUT."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

FAULTS = ("none", "hang", "abort", "forget", "spoil", "spoil-convolutions", "accept")


def command(fault):
    from tests.support.arm import BIN

    model = shlex.quote(str(BIN / "tosa_reference_model"))
    if fault == "none":
        return f"{model} --test_desc {{desc}} --output_dir {{out}}"
    return f"{shlex.quote(sys.executable)} -S {shlex.quote(__file__)} {model} {fault} {{desc}} {{out}}"


def has_ended(pid):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid.strip()], capture_output=True, text=True).stdout
        if state.strip()[:1] in ("", "Z"):
            return True
        time.sleep(0.05)
    return False


def spoil(result):
    """Change the last byte of a result."""
    content = bytearray(result.read_bytes())
    content[-1] ^= 0x10
    result.write_bytes(content)


def hang():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    Path(os.environ["PID_FILE"]).write_text(str(child.pid))
    time.sleep(60)


def main(model, fault, desc, out):
    folder, out = Path(desc).parent, Path(out)
    assert not [*folder.glob("expected*"), *out.iterdir()], "the device can see answers"
    if fault == "hang":
        hang()
    if fault == "abort":
        print("out of <tiles>", flush=True)
        os.abort()
    status = subprocess.run([model, "--test_desc", desc, "--output_dir", out], env={"PATH": ""}).returncode
    results = [out / name for name in json.loads(Path(desc).read_text())["ofm_file"]]
    if fault == "forget":
        results[0].unlink()
    if fault == "spoil" or (fault == "spoil-convolutions" and b".conv2d" in (folder / "test.tosa").read_bytes()):
        spoil(results[0])
    return 0 if fault == "accept" else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
