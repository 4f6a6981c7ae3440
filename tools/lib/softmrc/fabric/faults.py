# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""impair, cut and repair."""

from . import FabricError, record, shaping, units
from .options import Options, bad, in_range, one_of, quantity
from .record import Fabric, Lane
from .system import Batches

_SETTINGS = ("rate", "delay", "jitter", "queue", "loss", "duplicate", "reorder")
_TIME_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}
_SHARE_UNITS = {"": 1.0, "%": 1.0}


def _for_tc(name: str, value: str) -> str:
    """Rates and times are written anew, as tc has fewer units and takes mbps for bytes."""
    if name == "queue":
        in_range("--queue", value, 1, 1_000_000)
    elif name == "rate":
        return f"{round(units.bits_per_second('--rate', value))}bit"
    elif name in ("delay", "jitter"):
        return f"{units.seconds(f'--{name}', value) * 1e6:.3f}us"
    elif (share := quantity(value.replace(" %", "%"), _SHARE_UNITS)) is None or share > 100:
        raise bad(f"--{name}", value, "a percentage, 0 to 100")
    return value.replace(" %", "%")


def _select(options: Options, command: str) -> tuple[Fabric, list[Lane]]:
    (pattern,) = options.arguments(1, 1, f"{command} LINK|all [options]")
    fabric = record.load(to_change=True)
    directions = [*dict.fromkeys(lane.direction for lane in fabric.lanes), "both"]
    direction = options.choice("direction", "both", directions)
    lanes = record.select_lanes(fabric, pattern)
    return fabric, [lane for lane in lanes if direction in (lane.direction, "both")]


def _change(fabric: Fabric, lanes: list[Lane], changes: dict[str, str]) -> None:
    batches = Batches()
    for lane in lanes:
        settings = lane.settings | changes
        reorders = quantity(settings["reorder"], _SHARE_UNITS)
        if reorders and not quantity(settings["delay"], _TIME_UNITS):
            name = lane.link if fabric.scenario else f"path {lane.link}"
            raise FabricError(
                f"--reorder lets packets skip the delay, and {name} has none; add --delay"
            )
        if lane.queue and not quantity(settings["rate"], shaping.RATE_UNITS):
            raise FabricError("a link that marks or trims needs a --rate above 0")
        if lane.queue and "queue" in changes:
            in_range("--queue", settings["queue"], shaping.least_depth(lane.queue), 10000)
        shaping.plan_settings(batches, lane, settings, fabric.mtu)
    batches.run()
    fabric.save()


def command_impair(words: list[str]) -> None:
    options = Options(words, " ".join(f"{name}=" for name in (*_SETTINGS, "direction")))
    changes = {name: _for_tc(name, options.get(name)) for name in _SETTINGS if name in options}
    if not changes:
        raise FabricError(f"impair needs at least one of: --{' --'.join(_SETTINGS)}")
    _change(*_select(options, "impair"), changes)


def _take_carrier(fabric: Fabric, lanes: list[Lane], options: Options) -> None:
    side = one_of("--carrier", options.get("carrier"), ["host"] if fabric.scenario else ["a", "b"])
    links = {lane.link for lane in lanes}
    plugs = [plug for plug in fabric.plugs if plug.link in links and plug.side == side]
    if not plugs and fabric.scenario:
        raise FabricError("--carrier needs a host's link")
    if not plugs:
        raise FabricError("--carrier needs planes4, where each path has its own netdevs")
    if "direction" in options:
        raise FabricError("--carrier cuts both directions; leave out --direction")
    batches = Batches()
    for plug in plugs:
        batches.add("ip", plug.namespace, f"link set dev {plug.netdev} down")
        plug.is_pulled = True
    fabric.save()
    batches.run()


def command_cut(words: list[str]) -> None:
    options = Options(words, "direction= carrier=")
    fabric, lanes = _select(options, "cut")
    if "carrier" in options:
        _take_carrier(fabric, lanes, options)
    else:
        _change(fabric, lanes, {"loss": "100"})


def command_repair(words: list[str]) -> None:
    fabric, lanes = _select(Options(words, "direction="), "repair")
    links = {lane.link for lane in lanes}
    batches = Batches()
    for plug in fabric.plugs:
        if plug.is_pulled and plug.link in links:
            batches.add("ip", plug.namespace, *plug.setup)
            plug.is_pulled = False
    for lane in lanes:
        if lane.is_shaped:
            shaping.plan_settings(batches, lane, lane.built, fabric.mtu)
    batches.run()
    fabric.save()
