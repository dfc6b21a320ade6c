"""Opening a survey's scenes and photos the way that a model's training images were read."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pwd_data.errors import InputError, UsageError, those_that_work
from pwd_data.files import natural_key
from pwd_data.formats.folders import Folders
from pwd_data.formats.sources import Origin, Sources
from pwd_data.imagery import Rendering, Scene, open_scene
from pwd_data.imagery.camera import Pose
from pwd_data.imagery.heights import lift_to_match
from pwd_data.imagery.neighbours import match_neighbours
from pwd_data.imagery.pose import MIN_HEIGHT_M, REMEDIES, PoseOptions, PoseReader
from pwd_data.imagery.rendering import check_bands
from pwd_data.imagery.scene import MAX_ENLARGEMENT
from pwd_data.trees.terrain import Terrain
from pwd_data.trees.views import MapPlacement, PhotoPlacement, Placement
from pwd_data.windows import Window, check_tiling, tile_origins, tile_windows
from pwd_data.workers import pool

MIN_OVERLAP = 16
MAX_TILES = 1_000_000  # of one scene
_PIXELS_ONLY = "Map formats such as .kml cannot hold its trees; .csv, .xlsx and .html give their pixel boxes."
_SAME_GSD_RATIO = 1.1  # training varies the scale by more than this, so resampling would only blur

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScanOptions:
    size: int = 640
    overlap: int = 128
    gsds: Sequence[float] = ()  # metres per pixel that the detector knows; a scene is resampled to the nearest
    renderings: Sequence[Rendering] = ()  # of the training scenes; bands that were chosen by hand are chosen again
    bands: Sequence[int] | None = None
    source_gsd: float | None = None  # of images that state none
    pose: PoseOptions = field(default_factory=PoseOptions)
    dem: Path | None = None

    def __post_init__(self) -> None:
        check_tiling(self.size, self.overlap)
        if self.overlap < MIN_OVERLAP:
            raise UsageError(f"--overlap must be {MIN_OVERLAP} pixels or more, or crowns on seams would count twice.")
        if not all(0 < gsd < math.inf for gsd in (*self.gsds, 1 if self.source_gsd is None else self.source_gsd)):
            raise UsageError("--gsd and --source-gsd are metres per pixel, and must be more than 0.")
        if self.bands:
            check_bands(self.bands)
        if self.dem and self.pose.ground_elevation is not None:
            raise UsageError("Give --dem or --ground-elevation, not both.")


@dataclass(frozen=True)
class Plan:
    scene: Scene
    windows: list[Window]
    placement: Placement | None
    no_position: InputError  # what to say if it ends up without a placement
    stamp: str  # changes when a file that its pixels come from does


@dataclass(frozen=True)
class Survey:
    plans: list[Plan]
    problems: list[InputError]


def open_survey(sources: Sequence[Path], options: ScanOptions) -> Survey:
    """Read the headers of the images in `sources`, files or folders. Those that cannot be used become problems."""
    found = Sources(Folders(), None)
    found.add_sources(sources)
    named_labels = [file for file, origin in found.label_files.items() if origin is Origin.SOURCE]
    problems = [InputError(file, "it is not an image", "Name the scene.") for file in named_labels + found.data_yamls]
    problems += found.problems
    if options.dem and not options.dem.is_file():
        raise InputError(options.dem, "there is no such file", "Check the path given to --dem.")
    paths = {path.resolve(): path for path in found.images}
    paths.pop(options.dem.resolve() if options.dem else Path(), None)
    if not paths and not problems:
        problems = [InputError(source, "it holds no images", "Name the folder that has them.") for source in sources]
    reader, ordered = PoseReader(options.pose), sorted(paths.values(), key=lambda path: natural_key(str(path)))
    opened = those_that_work(partial(_open, options=options, poses=reader), ordered, problems)
    lifted = _lifted({scene.path: pose for scene, pose in opened if pose})
    plans = those_that_work(lambda each: _plan(each[0], lifted.get(each[0].path, each[1]), options), opened, problems)
    for problem in problems:
        if problem.path == options.dem:
            raise problem
    ways = Counter(replace(plan.scene.rendering, low=None, high=None, brightening=1) for plan in plans)
    for rendering in ways.keys() - {Rendering()}:
        log.info("%d of %d scenes: %s.", ways[rendering], len(plans), rendering)
    return Survey(plans, problems)


def _open(path: Path, options: ScanOptions, poses: PoseReader) -> tuple[Scene, Pose | None]:
    scene = open_scene(path, options.bands)
    alike = [each for each in options.renderings if (each.low is None) == (scene.rendering.low is None)]
    if not options.bands and alike and alike[0].reason == "--bands" and alike[0].bands != scene.rendering.bands:
        scene = open_scene(path, alike[0].bands)
    pose = None if scene.frame.georeference else poses.read(path, scene.frame)
    if pose and (error := poses.under_ground(path, pose)):
        raise error
    return scene, _over_dem(path, pose, options.dem, options) if pose and options.dem else pose


def _lifted(poses: Mapping[Path, Pose]) -> dict[Path, Pose]:
    """Before any detection, since the height decides at what size crowns are sought."""
    if len(poses) < 2:
        return {}
    with pool() as threads:
        photos, matches = match_neighbours(poses, threads.executor)
    return dict(zip(photos, lift_to_match(list(photos.values()), matches, list(photos)), strict=True))


def _plan(scene: Scene, pose: Pose | None, options: ScanOptions) -> Plan:
    path = scene.path
    placement: Placement | None = None
    why = "it has no position", f"Give a --pos table. {_PIXELS_ONLY}"
    if (georeference := scene.frame.georeference) and georeference.crs:
        placement = MapPlacement(georeference)
    elif georeference:
        why = "its coordinates have no CRS", f"Assign one in a GIS. {_PIXELS_ONLY}"
    elif pose:
        scene.source_pixel_m = (pose.gsd, pose.gsd) if pose.gsd else None
        if pose.missing:
            why = f"it has a position but no {pose.missing[0]}", REMEDIES[pose.missing[0]]
        if pose.sees_horizon:
            why = "it looks too near the horizon to be placed", f"Leave it out. {_PIXELS_ONLY}"
        elif pose.gsd:  # a missing heading may still come from its neighbours
            placement = PhotoPlacement(pose, Terrain.from_dem(options.dem, pose) if options.dem else Terrain.flat(pose))
    if scene.source_pixel_m is None and options.source_gsd:
        scene.source_pixel_m = (options.source_gsd, options.source_gsd)
    if (own := scene.gsd) and options.gsds:
        nearest = min(options.gsds, key=lambda gsd: abs(math.log(gsd / own)))
        # A scene too coarse to enlarge is read as it is, and reported as unlike the training data.
        is_in_reach = max(scene.source_pixel_m or [own]) <= MAX_ENLARGEMENT * nearest
        if is_in_reach and abs(math.log(nearest / own)) > math.log(_SAME_GSD_RATIO):
            scene.resample(nearest)
    tiles = math.prod(len(tile_origins(side, options.size, options.overlap)) for side in (scene.width, scene.height))
    if tiles > MAX_TILES:
        cause = f"its {tiles:,} tiles are past the limit of {MAX_TILES:,}"
        raise InputError(path, cause, "Give a smaller --overlap, or cut it into sheets.")
    windows = tile_windows(scene.width, scene.height, options.size, options.overlap)
    return Plan(scene, windows, placement, InputError(path, *why), _stamp(scene))


def _stamp(scene: Scene) -> str:
    # The time of the last change shows a file that was edited and given its old date, too; not on Windows.
    return ascii([(file, (facts := file.stat()).st_size, facts.st_mtime_ns, facts.st_ctime_ns) for file in scene.files])


def _over_dem(path: Path, pose: Pose, dem: Path, options: ScanOptions) -> Pose:
    below = Terrain.elevation_below(dem, pose)
    if below is None:
        raise InputError(path, f"it was taken outside the DEM {dem}", "Give a DEM that covers the flight.")
    if pose.altitude is not None and not options.pose.flight_height:
        if pose.altitude - below < MIN_HEIGHT_M:
            cause = f"its altitude of {pose.altitude:.0f} m is not above the DEM's {below:.0f} m"
            raise InputError(path, cause, "The two differ in datum or unit: give --flight-height too.")
        pose = replace(pose, height=pose.altitude - below)
    return replace(pose, altitude=below + pose.height) if pose.altitude is None and pose.height else pose
