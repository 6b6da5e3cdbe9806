"""Fuzz targets for Menshen's own parsers. See README.md in this folder."""
