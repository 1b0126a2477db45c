"""An outlet with this host's name and another clock. `test_isolated.py` runs this where there is only loopback."""

import subprocess
import sys

import pylsl
from live.rigs import insist_on_loopback, until, watch

AN_HOUR_AHEAD = ["unshare", "--time", "--monotonic", "3600"]
OUTLET = """
import sys, pylsl
outlet = pylsl.StreamOutlet(pylsl.StreamInfo("twin", "EEG", 1, 0, "float32", "twin-1"))
outlet.wait_for_consumers(60)
outlet.push_sample([1.0])
sys.stdin.read()
"""

insist_on_loopback()
if subprocess.run([*AN_HOUR_AHEAD, "true"]).returncode:
    print("unable")
    sys.exit()
monitor, seen = watch("lsl://twin")
with monitor, subprocess.Popen([*AN_HOUR_AHEAD, sys.executable, "-c", OUTLET], stdin=subprocess.PIPE):
    assert abs(until(lambda: seen.raws)[0].t[0] - pylsl.local_clock()) < 60
print("corrected")
