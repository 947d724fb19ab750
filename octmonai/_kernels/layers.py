"""Convolution and enlargement of feature maps: contiguous, with axes (row, column, channel).

Only the products are in integers, which x86 multiplies twice as fast. Their scale follows from each
map's own peak, so nothing is calibrated and nothing can overflow. Maps are float32 or `HALF`, and
have their channels padded with zeros to a multiple of 16.
"""

import math
from typing import NamedTuple

import numpy as np

from octmonai._kernels.instructions import ROWS, gather_tile, multiply, prefetch, spread_tile
from octmonai._kernels.lanes import LANES, inline, kernel, larger, load, scratch, store, zeros
from octmonai._kernels.winograd import SCHEMES, TILE

_BATCH = 4 * ROWS  # tiles that share one reading of the weights
_TOP = 32700  # of int16, less room for rounding


class Layer(NamedTuple):
    scheme: int
    size: int  # of a tile's input
    stride: int
    weights: np.ndarray  # int16, (matrix, pair of inputs, output, 2)
    units: np.ndarray  # (matrix, output): what 1 in the weights stands for
    matrices: np.ndarray  # which one each point takes, since points may share one
    bias: np.ndarray
    least: float  # 0 for a ReLU
    residual: bool

    @property
    def room(self) -> int:
        """The float32 values of working memory that `convolve` needs."""
        return self.size**2 * (
            _BATCH * (self.weights.shape[1] + LANES + len(self.bias)) + 2 * LANES
        )


def prepare(weight: np.ndarray, bias: np.ndarray, stride: int = 1, residual: bool = False) -> Layer:
    """From torch's weights: a 3 x 3 convolution and a ReLU, or a plain 1 x 1 convolution."""
    outputs, inputs, taps, _ = weight.shape
    number = [(each.filter.shape[1], each.stride) for each in SCHEMES].index((taps, stride))
    along = SCHEMES[number].filter * SCHEMES[number].gains[:, None]
    distinct, matrices = np.unique(np.kron(along, along), axis=0, return_inverse=True)
    spare = -outputs % LANES
    weight = np.pad(weight.reshape(outputs, inputs, -1), ((0, spare), (0, inputs % 2), (0, 0)))
    # In float32, the order of the sums would decide some roundings, and so the count of threads.
    exact = np.tensordot(distinct, weight.T.astype(float), 1)
    # Each weight has to fit int16, and each output's sum int32.
    units = np.maximum(abs(exact).max(1) / _TOP, abs(exact).sum(1) / (2**16 - inputs)) + 1e-30
    paired = (exact / units[:, None]).round().reshape(len(exact), -1, 2, len(weight)).swapaxes(2, 3)
    weights = aligned(paired.size // 2).view(np.int16).reshape(paired.shape)
    weights[:] = paired
    bias, least = np.pad(bias.astype(np.float32), (0, spare)), 0.0 if taps > 1 else -math.inf
    return Layer(
        number,
        len(along),
        stride,
        weights,
        units.astype("f4"),
        matrices.ravel(),
        bias,
        least,
        residual,
    )


def aligned(size: int) -> np.ndarray:
    """An empty array that starts on a cache line."""
    room = np.empty(size + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][:size]


def output_shape(x: np.ndarray, layer: Layer) -> tuple[int, int, int]:
    return -(-x.shape[0] // layer.stride), -(-x.shape[1] // layer.stride), len(layer.bias)


@kernel
def fill_map(x: np.ndarray, blocks: np.ndarray) -> float:
    """From float32 `blocks` of any number of channels. Returns their peak."""
    (rows, columns, width), channels, highest = x.shape, blocks.shape[2], zeros()
    values, kept = np.zeros(columns * channels + LANES, np.float32), np.zeros(width, np.float32)
    kept[:channels] = 1
    for row in range(rows):
        line = blocks[row].ravel()
        for at in range(len(line)):  # so that 16 values can be read from the last block too
            values[at] = line[at]
        for column in range(columns):
            for first in range(0, width, LANES):
                some = load(values, column * channels + first) * load(kept, first)
                store(x, (row * columns + column) * width + first, some)
                highest = larger(highest, some * some)
    return _peak(highest)


@kernel
def to_blocks(image: np.ndarray) -> np.ndarray:
    """(channel, depth, aline) to (row, column, channel) of 2 x 2 pixels, as in torch."""
    channels, depths, alines = image.shape
    blocks = np.empty(((depths + 1) // 2, (alines + 1) // 2, 4 * channels), np.float32)
    for depth in range(2 * len(blocks)):
        for channel in range(channels):
            line, at = image[channel, min(depth, depths - 1)], 4 * channel + depth % 2 * 2
            for column, block in enumerate(blocks[depth // 2]):
                block[at], block[at + 1] = line[2 * column], line[min(2 * column + 1, alines - 1)]
    return blocks


@kernel
def fill_pixels(image: np.ndarray, x: np.ndarray) -> None:
    """The reverse of `to_blocks`, from a map's first channels."""
    (channels, depths, alines), (rows, columns, width) = image.shape, x.shape
    blocks = np.empty((columns, width), np.float32)
    for row in range(rows):
        for at in range(0, blocks.size, LANES):
            store(blocks, at, load(x, row * blocks.size + at))
        for depth in range(2 * row, min(2 * row + 2, depths)):
            for channel in range(channels):
                line, first = image[channel, depth], 4 * channel + depth % 2 * 2
                for aline in range(alines):
                    line[aline] = blocks[aline >> 1, first + (aline & 1)]


@kernel
def convolve(
    x: np.ndarray, peak: float, layer: Layer, y: np.ndarray, work: np.ndarray, part: int, parts: int
) -> float:
    """Fill part `part` of `parts` of `y`, and return its peak. `x` has no value beyond `peak`."""
    _, pairs, width, _ = layer.weights.shape
    count, across = layer.size**2, -(-y.shape[1] // TILE)
    tiles = -(-len(y) // TILE) * across
    # A plane holds one point of each tile in the batch, and an odd cache line to spread the planes.
    pitch = x.shape[2]
    plane, product_plane = _BATCH * pitch + 2 * LANES, _BATCH * width + LANES
    products, points = work[: count * product_plane], work[count * product_plane :].view(np.int16)
    patch, scale, highest = scratch(count), np.float32(_TOP / (peak + 1e-20)), zeros()
    # The products wait for no memory, so meanwhile the next row of tiles' is fetched, bit by bit.
    begin, end = part * tiles // parts, (part + 1) * tiles // parts
    ahead, fetched = (begin + across) * y.size // tiles, y.size * ROWS // (tiles * count) + 1

    for first in range(begin, end, _BATCH):
        slots = min(_BATCH, end - first)
        for slot in range(slots):
            down, along = divmod(first + slot, across)
            _spread(x, scale, layer, down, along, patch, points, slot * pitch, plane)
        for point in range(count):
            matrix = layer.matrices[point]
            for slot in range(0, slots, ROWS):
                starts = (
                    point * plane + slot * pitch,
                    matrix * pairs * width * 2,
                    matrix * width,
                    point * product_plane + slot * width,
                )
                multiply(
                    points, layer.weights, layer.units, products, starts, (pitch, pairs, width)
                )
                prefetch(y, ahead, fetched)
                ahead += fetched
        for slot in range(slots):
            down, along = divmod(first + slot, across)
            for channel in range(0, width, LANES):
                gather_tile(layer.scheme, products, slot * width + channel, product_plane, patch)
                offset = load(layer.bias, channel)
                for row in range(min(TILE, len(y) - down * TILE)):
                    start = ((down * TILE + row) * y.shape[1] + along * TILE) * width + channel
                    for column in range(min(TILE, y.shape[1] - along * TILE)):
                        values = load(patch, (row * TILE + column) * LANES) * (1 / scale) + offset
                        if layer.residual:
                            values = values + load(x, start + column * width)
                        values = larger(values, layer.least)
                        store(y, start + column * width, values)
                        highest = larger(highest, values * values)
    return _peak(highest)


@inline
def _peak(squares: object) -> float:
    lanes = np.empty(LANES, np.float32)
    store(lanes, 0, squares)
    return math.sqrt(lanes.max())


@inline
def _spread(
    x: np.ndarray,
    scale: np.float32,
    layer: Layer,
    down: int,
    along: int,
    patch: np.ndarray,
    points: np.ndarray,
    at: int,
    plane: int,
) -> None:
    (rows, columns, channels), size = x.shape, layer.size
    margin, step = int(size > TILE), TILE * layer.stride
    top, left = down * step - margin, along * step - margin
    for channel in range(0, channels, LANES):
        start, to = (top * columns + left) * channels + channel, (at + channel, plane)
        if 0 <= top <= rows - size and 0 <= left <= columns - size:
            spread_tile(layer.scheme, x, (start, columns * channels, channels), scale, points, to)
            continue
        for row in range(size):
            for column in range(size):
                there = 0 <= top + row < rows and 0 <= left + column < columns
                values = load(x, start + (row * columns + column) * channels) if there else zeros()
                store(patch, (row * size + column) * LANES, values)
        spread_tile(layer.scheme, patch, (0, size * LANES, LANES), scale, points, to)


@kernel
def add_enlarged(x: np.ndarray, coarse: np.ndarray, bilinear: bool) -> float:
    """Add to `x` a map of half its size, enlarged as torch would. Returns the sum's peak."""
    (rows, columns, width), (high, wide, _), highest = x.shape, coarse.shape, zeros()
    for row in range(rows):
        near = row // 2 * wide
        far = min(max(row // 2 + row % 2 * 2 - 1, 0), high - 1) * wide
        for column in range(columns):
            own, other = column // 2, min(max(column // 2 + column % 2 * 2 - 1, 0), wide - 1)
            for channel in range(0, width, LANES):
                values = load(coarse, (near + own) * width + channel)
                if bilinear:
                    beside = load(coarse, (near + other) * width + channel)
                    beside = beside + load(coarse, (far + own) * width + channel)
                    corner = load(coarse, (far + other) * width + channel)
                    values = values * (9 / 16) + beside * (3 / 16) + corner * (1 / 16)
                at = (row * columns + column) * width + channel
                values = values + load(x, at)
                store(x, at, values)
                highest = larger(highest, values * values)
    return _peak(highest)
