"""One job on the workers of a Dask cluster. Dask is loaded only once a client is given."""
