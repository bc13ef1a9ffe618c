import subprocess
import sys

from passband.reviewing.page.claims import Claim, claims_in


def test_a_claim_ends_with_its_lease_or_its_process(tmp_path):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    with claims_in(tmp_path) as claims:
        claims["here"] = Claim("a", "", "")
        claims["on another machine"] = Claim("b", "", "", host="elsewhere.invalid", pid=ended.pid)
        claims["killed"] = Claim("c", "", "", pid=ended.pid)
        claims["gone away"] = Claim("d", "", "", until=0)
    with claims_in(tmp_path) as claims:
        assert claims.keys() == {"here", "on another machine"}
