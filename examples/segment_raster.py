"""Segment a satellite scene into land cover classes, and keep its map coordinates.

    python examples/segment_raster.py DIRECTORY

The scene is synthetic, but stored as real ones are: four bands of int16 with a nodata value, in
tiles, with coordinates and a CRS. A small town covers a thousandth of it.
"""

import sys
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

import daskclust as dc

BANDS = ["blue", "green", "red", "near infrared"]
REFLECTANCE = {  # times 10,000
    "water": (600, 500, 300, 150),
    "grass": (500, 950, 750, 4200),
    "forest": (250, 500, 300, 2900),
    "bare soil": (1100, 1500, 1900, 2500),
    "town": (2000, 2100, 2200, 2400),
}
HEIGHT, WIDTH, PIXEL_METRES = 600, 900, 10


def write_scene(path: Path) -> None:
    rng = np.random.default_rng(0)
    terrain = sum(s * gaussian_filter(rng.normal(size=(HEIGHT, WIDTH)), s) * s for s in (6, 40))
    cover = np.digitize(terrain, np.quantile(terrain, [0.15, 0.5, 0.9]))
    cover[300:320, 500:527] = list(REFLECTANCE).index("town")
    bands = np.array(list(REFLECTANCE.values()))[cover] + rng.normal(0, 70, (HEIGHT, WIDTH, 4))
    bands[np.add.outer(np.arange(HEIGHT), np.arange(WIDTH)) < 150] = np.nan  # beyond the swath
    scene = xr.Dataset(
        {
            "reflectance": (("band", "y", "x"), bands.transpose(2, 0, 1), {"grid_mapping": "crs"}),
            "cover": (("y", "x"), cover),
        },
        coords={
            "band": np.array(BANDS, dtype=object),
            "y": 5_400_000.0 - PIXEL_METRES * np.arange(HEIGHT),
            "x": 500_000.0 + PIXEL_METRES * np.arange(WIDTH),
            "crs": ((), 0, {"spatial_ref": "EPSG:32632"}),
        },
    )
    encoding = {"dtype": "int16", "_FillValue": -9999, "chunks": (4, 300, 300)}
    scene.to_zarr(path, encoding={"reflectance": encoding}, consolidated=False)


def main(directory: Path) -> None:
    scene, result = directory / "scene.zarr", directory / "segments.zarr"
    if not scene.exists():
        write_scene(scene)

    dc.cluster(
        scene,
        result,
        variable="reflectance",
        feature_dim="band",
        method="kmeans",
        n_clusters=5,
        report=directory / "segments.html",
        overwrite=True,
    )

    # The labels have the scene's coordinates, so xarray aligns them with it.
    labels = xr.open_zarr(result)["labels"].load()
    cover = xr.open_zarr(scene, consolidated=False)["cover"].load()
    for cover_index, name in enumerate(REFLECTANCE):
        label = int(labels.where(cover == cover_index).where(labels >= 0).median())
        hectares = int((labels == label).sum()) * PIXEL_METRES**2 / 10_000
        print(f"cluster {label}: {name}, {hectares:,.1f} ha")
    print(f"{int((labels == -2).sum()):,} pixels have no data. The map is in segments.html.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
