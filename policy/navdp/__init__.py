"""`navdp`: the network of NavDP, which NavOL fine-tunes."""
