"""Maps on a Dask cluster: `client` runs here, `remote` on the workers, `parcels` travel."""
