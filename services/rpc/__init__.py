"""The gRPC service that hands out policies, and its client."""
