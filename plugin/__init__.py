"""The QGIS side: layers in, jobs out, results styled. Of `imaf_core` it imports only the contract."""
