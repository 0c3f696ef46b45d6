"""Making the network that a configuration describes."""

from viewpcgc.codec.networks.colour import ColourNetwork
from viewpcgc.codec.networks.config import ColourConfig, Config, OctreeConfig
from viewpcgc.codec.networks.octree import OctreeNetwork
from viewpcgc.codec.networks.viewpcgc import ViewPCGC

Network = OctreeNetwork | ViewPCGC | ColourNetwork


def build_network(config: Config) -> Network:
    """A network whose weights are still to be loaded or initialised."""
    if isinstance(config, ColourConfig):
        return ColourNetwork(config)
    return OctreeNetwork(config) if isinstance(config, OctreeConfig) else ViewPCGC(config)


def initialise_network(network: Network) -> Network:
    # Layers first, as the module that holds one may change its start.
    for _, module in sorted(network.named_modules(), key=lambda named: not named[1].own_parameters):
        module.initialise()
    return network
