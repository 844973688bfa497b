"""Hosts by the speeds of their adapters mlx5_0, mlx5_1 and so on, with the (host, adapter) of each that is too slow."""

NEW, OLD, STORING = (400,) * 4, (200,) * 4, (400, 100, 400, 400, 400)
FLEETS = {
    "one slow adapter": ([NEW] * 3 + [(400, 200, 400, 400)], [(3, 1)]),
    "two among many": ([NEW] * 6 + [(400, 200, 400, 400)] * 2, [(6, 1), (7, 1)]),
    "as slow as storage": ([STORING] * 3 + [(400, 100, 100, 400, 400)], [(3, 2)]),
    "slow storage": ([STORING] * 3 + [(400, 50, 400, 400, 400)], [(3, 1)]),
    "a host's only adapter": ([(400,)] * 5 + [(200,)], [(5, 0)]),
    "slow within a generation": ([NEW] * 4 + [OLD] * 3 + [(200, 200, 100, 200)], [(7, 2)]),
    "signalling rates": ([NEW, NEW, (425,) * 4, (425,) * 4, (400, 425, 200, 400)], [(4, 2)]),
    "storage on every host": ([STORING] * 4, []),
    "storage on both hosts": ([STORING] * 2, []),
    "storage as one adapter of twelve": ([(100, *[400] * 11)] * 3, []),
    "two generations": ([NEW] * 12 + [OLD] * 2, []),
    "one old host with older storage": ([(*NEW, 200)] * 8 + [(*OLD, 100)], []),
    "two generations with one adapter": ([(400,)] * 12 + [(200,)] * 3, []),
    "a login node": ([NEW] * 12 + [(100,)], []),
    "adapters in another order": ([STORING] * 6 + [(400, 400, 400, 400, 100)], []),
    "no clear majority": ([NEW] * 3 + [(400, 200, 400, 400)] * 2, []),
    "one faster adapter": ([OLD] * 4 + [(200, 400, 200, 200)], []),
}
