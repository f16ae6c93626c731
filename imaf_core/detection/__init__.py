"""From a pair of dates to the change raster, polygons and report."""
