"""The five stages behind one interface, whether they run in this process or as gRPC servers."""
