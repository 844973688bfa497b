"""The collector's end of the native gRPC streams."""
