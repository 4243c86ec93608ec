"""The wire contracts. `make proto` generates the Python here from the .proto files."""
