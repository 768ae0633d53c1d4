"""Which worker should have which camera. Every worker works out the same answer, so nobody has to decide."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache

from plumewatch.service.cluster.protocol import LEASE_S, Member
from plumewatch.service.station.messages import digest


def alive(members: Mapping[str, Member], now_s: float) -> dict[str, Member]:
    return {name: member for name, member in members.items() if abs(now_s - member.beat_s) < LEASE_S}


def takers(members: Mapping[str, Member]) -> frozenset[str]:
    """One that is leaving or failing keeps cameras only if no better one is alive."""
    best = max(((member.ready, not member.leaving) for member in members.values()), default=None)
    return frozenset(name for name, member in members.items() if (member.ready, not member.leaving) == best)


@lru_cache(1)
def shared_out(cameras: frozenset[str], workers: Collection[str]) -> dict[str, str]:
    """Evenly. Each camera ranks the workers by a hash and takes the first with room, so few move at a change."""
    if not workers:
        return {}
    (least, extra), loads, shares = divmod(len(cameras), len(workers)), Counter[str](), {}
    ranked = sorted((digest(f"{camera}/{worker}"), camera, worker) for camera in cameras for worker in workers)
    for _, camera, worker in ranked:
        if camera not in shares and loads[worker] < least + bool(extra):
            shares[camera] = worker
            loads[worker] += 1
            extra -= loads[worker] > least
    return shares
