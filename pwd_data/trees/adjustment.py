"""Bundle adjustment: the cameras and ground points that best explain where the points appear in the photos.

GPS and the recorded attitudes hold the block in place. The heights of the points are solved too, so hills and tall
trees, which shift against each other from photo to photo, do not bend it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from pwd_data.imagery.camera import GPS_ERROR_M

# One standard deviation of what is recorded: position, then turns about the picture's right, down and viewing axes.
_CAMERA_ERRORS = np.array([GPS_ERROR_M, GPS_ERROR_M, 2.0, *np.radians([3, 3, 10])])
_DISTORTION_ERROR, _DROP_ERROR_SHARE = 0.05, 0.25
# Misses beyond this many deviations count less and less. It starts wide, since at first every tie is metres off.
_TOLERANCES = (*np.geomspace(60, 2, 9), 2, 2, 2)


class Ties(NamedTuple):
    """One row for each time that a ground point is seen in a photo."""

    cameras: np.ndarray
    points: np.ndarray
    planes: np.ndarray  # (n, 2) offsets from the photo's centre in focal lengths
    errors: np.ndarray  # of those

    def subset(self, keep: np.ndarray) -> "Ties":
        """Some of the rows, their points numbered from 0 again."""
        points = np.unique(self.points[keep], return_inverse=True)[1]
        return Ties(self.cameras[keep], points, self.planes[keep], self.errors[keep])


class Block(NamedTuple):
    """In metres east, north and up."""

    positions: np.ndarray  # (cameras, 3)
    axes: np.ndarray  # (cameras, 3, 3)
    points: np.ndarray  # (points, 3)
    distortion: float = 0.0


def adjust(start: Block, ties: Ties) -> tuple[Block, np.ndarray]:
    """The adjusted block, and which ties agree with it."""
    cameras, points = len(start.positions), len(start.points)
    drop = np.median(start.positions[ties.cameras, 2] - start.points[ties.points, 2])
    # Together, a photo's points weigh as one rough measure of the flight height; more would flatten the hills.
    height_weight = 1 / (_DROP_ERROR_SHARE * drop) ** 2 * min(1.0, cameras / points)
    point_weights = np.tile([1e-8, 1e-8, height_weight], points)
    block, turns = start, np.zeros((cameras, 3))
    for tolerance in _TOLERANCES:
        misses, by_camera, by_point = _linearise(block, ties, tolerance)
        moved = np.hstack([block.positions - start.positions, turns])
        # A GPS jump or a wrong heading must not drag its neighbours along.
        trust = 1 / _CAMERA_ERRORS**2 / np.maximum(1, np.abs(moved) / _CAMERA_ERRORS / 2.5)
        camera_weights = np.append(trust, 1 / _DISTORTION_ERROR**2)
        camera_pull = by_camera.T @ misses + camera_weights * np.append(moved, block.distortion)
        point_pull = by_point.T @ misses + point_weights * (block.points - start.points).ravel()

        # Points touch only their own cameras, so they are eliminated first (the Schur complement).
        inverse = (by_point.T @ by_point + sparse.diags_array(point_weights)).tobsr((3, 3))
        inverse.data = np.linalg.inv(inverse.data)
        coupling = (by_camera.T @ by_point).tocsr()
        reduced = coupling @ inverse.tocsr()
        system = by_camera.T @ by_camera + sparse.diags_array(camera_weights) - reduced @ coupling.T
        step = _solve(system, reduced @ point_pull - camera_pull)
        point_steps = -(inverse @ (point_pull + coupling.T @ step)).reshape(-1, 3)

        # A false match can send its point through the camera or to infinity.
        point_steps /= np.maximum(1, np.linalg.norm(point_steps, axis=1, keepdims=True) / (0.2 * drop))
        moves = step[:-1].reshape(-1, 6)
        turns += moves[:, 3:]
        axes = Rotation.from_rotvec(moves[:, 3:]).as_matrix() @ block.axes
        block = Block(block.positions + moves[:, :3], axes, block.points + point_steps, block.distortion + step[-1])
    return block, np.linalg.norm(_misses(block, ties)[0], axis=1) < 3 * ties.errors


def _solve(system: sparse.sparray, right: np.ndarray) -> np.ndarray:
    # The system is positive definite. Pivoting would only spoil the ordering, and make a long flight far slower.
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factors.solve(right)


def _misses(block: Block, ties: Ties) -> tuple[np.ndarray, np.ndarray]:
    """Where each point should appear less where it does, and the point in its camera's own axes."""
    seen = np.einsum("nij,nj->ni", block.axes[ties.cameras], block.points[ties.points] - block.positions[ties.cameras])
    seen[:, 2] = np.maximum(seen[:, 2], 1.0)
    return seen[:, :2] / seen[:, 2:] - ties.planes - block.distortion * _bulge(ties.planes), seen


def _bulge(planes: np.ndarray) -> np.ndarray:
    return planes * (planes**2).sum(axis=1, keepdims=True)


def _linearise(block: Block, ties: Ties, tolerance: float) -> tuple[np.ndarray, sparse.csr_array, sparse.csr_array]:
    """The weighted misses, and how they change with the cameras' values and with the points'."""
    misses, seen = _misses(block, ties)
    weights = 1 / np.hypot(ties.errors, np.linalg.norm(misses, axis=1) / tolerance)
    count = len(seen)
    projection = np.concatenate([np.tile(np.eye(2), (count, 1, 1)), -(seen[:, :2] / seen[:, 2:])[..., None]], axis=2)
    projection /= seen[:, 2, None, None]
    by_point = projection @ block.axes[ties.cameras]
    by_turn = np.cross(seen[:, None], projection)
    by_camera = np.concatenate([-by_point, by_turn, -_bulge(ties.planes)[..., None]], axis=2)

    def matrix(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
        starts = np.arange(2 * count + 1) * columns.shape[1]
        entries = (values * weights[:, None, None]).ravel(), np.repeat(columns, 2, axis=0).ravel(), starts
        return sparse.csr_array(entries, shape=(2 * count, width))

    last = 6 * len(block.positions)
    camera_columns = np.column_stack([6 * ties.cameras[:, None] + np.arange(6), np.full(count, last)])
    return (
        (misses * weights[:, None]).ravel(),
        matrix(by_camera, camera_columns, last + 1),
        matrix(by_point, 3 * ties.points[:, None] + np.arange(3), block.points.size),
    )
